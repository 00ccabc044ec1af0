// Drives the AXI-Stream top in bulk, so that Python is called once a packet and not once a clock.
#include <deque>
#include <vector>

#include "harness.h"

struct Stream : Model {
    std::deque<uint64_t> commands;  // each word below its `last`
    std::vector<uint32_t> reply;
    uint64_t clocks = 0;
};

EXPORT void reset(Stream* stream) {
    stream->top.aresetn = 0;
    stream->tick(stream->top.aclk);
    stream->top.aresetn = 1;
    stream->commands.clear();
    stream->reply.clear();
}

EXPORT Stream* create() {
    auto* stream = new Stream;
    stream->top.m_axis_tready = 1;
    reset(stream);
    return stream;
}

EXPORT void destroy(Stream* stream) { delete stream; }

EXPORT uint64_t clocks(Stream* stream) { return stream->clocks; }

EXPORT void send_packet(Stream* stream, const uint32_t* words, int count) {
    for (int i = 0; i < count; ++i) stream->commands.push_back(words[i] | uint64_t(i == count - 1) << 32);
}

// Runs until a packet has come, and returns its count of words, or 0 if the clocks run out first.
EXPORT int receive_packet(Stream* stream, uint32_t* words, int room, int clocks) {
    Vmadgp& top = stream->top;
    while (clocks--) {
        top.s_axis_tvalid = !stream->commands.empty();
        if (top.s_axis_tvalid) {
            top.s_axis_tdata = stream->commands.front();
            top.s_axis_tlast = stream->commands.front() >> 32;
            if (top.s_axis_tready) stream->commands.pop_front();
        }
        if (top.m_axis_tvalid) stream->reply.push_back(top.m_axis_tdata);
        int count = stream->reply.size();
        bool ends = top.m_axis_tvalid && (top.m_axis_tlast || count == room);
        stream->tick(top.aclk);
        ++stream->clocks;
        if (ends) {
            std::copy(stream->reply.begin(), stream->reply.end(), words);
            stream->reply.clear();
            return count;
        }
    }
    return 0;
}
