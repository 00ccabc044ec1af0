// The far end of a board's Ethernet: a byte of a frame on each clock, in each direction.
#include <deque>
#include <vector>

#include "harness.h"

constexpr int GAP_CLOCKS = 12, SILENT = -1;

struct Cable : Model {
    std::deque<int> arriving;
    std::vector<uint8_t> leaving;
    int quiet_clocks = 0;
};

EXPORT void reset(Cable* cable) {
    cable->top.reset = 1;
    cable->tick(cable->top.clock);
    cable->top.reset = 0;
    cable->quiet_clocks = 0;
}

EXPORT Cable* create() {
    auto* cable = new Cable;
    reset(cable);
    return cable;
}

EXPORT void destroy(Cable* cable) { delete cable; }

EXPORT int quiet_clocks(Cable* cable) { return cable->arriving.empty() ? cable->quiet_clocks : 0; }

EXPORT int backlog(Cable* cable) { return cable->arriving.size(); }

EXPORT void send_frame(Cable* cable, const uint8_t* frame, int bytes) {
    cable->arriving.insert(cable->arriving.end(), frame, frame + bytes);
    cable->arriving.insert(cable->arriving.end(), GAP_CLOCKS, SILENT);
}

// Runs until a frame has come, and returns its count of bytes, or 0 if the clocks run out first.
EXPORT int receive_frame(Cable* cable, uint8_t* frame, int room, int clocks) {
    Vmadgp& top = cable->top;
    while (clocks--) {
        int byte = SILENT;
        if (!cable->arriving.empty()) {
            byte = cable->arriving.front();
            cable->arriving.pop_front();
        }
        top.eth_rx_dv = byte != SILENT;
        top.eth_rx_data = byte;
        cable->tick(top.clock);
        bool is_active = top.eth_rx_dv || top.eth_tx_en || top.busy;
        cable->quiet_clocks = is_active ? 0 : cable->quiet_clocks + 1;
        if (top.eth_tx_en) {
            cable->leaving.push_back(top.eth_tx_data);
        } else if (int bytes = std::min<int>(cable->leaving.size(), room)) {
            std::copy_n(cable->leaving.begin(), bytes, frame);
            cable->leaving.clear();
            return bytes;
        }
    }
    return 0;
}
