// Runs a kernel that ptx_to_c.py wrote. It ends the process wherever a GPU might fault or hang.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define KINDS(F) \
    F(uint64_t, u64) F(uint32_t, u32) F(uint16_t, u16) F(uint8_t, u8) F(int64_t, s64) \
    F(int32_t, s32) F(int16_t, s16) F(int8_t, s8) F(double, f64) F(float, f32) F(bool, pred)
#define TYPE(type, name) typedef type name;
#define FIELD(type, name) type name;
KINDS(TYPE)
typedef union { KINDS(FIELD) } Reg;
typedef struct { u64 start, size; } Span;

enum { WARP = 32, STACK = 1 << 20, LOCAL = 1, GLOBAL = 2 };
static Reg _tid_x, _tid_y, _ntid_x, _ntid_y, _ctaid_x, _ctaid_y, _ctaid_z, _nctaid_x;
static const Reg* launched;
static const Span* arrays;  // up to one of size 0

static struct Lane {
    ucontext_t context;
    bool is_running;
    int shuffles, lines[2];
    u32 values[2];
    _Alignas(16) u8 stack[STACK];
} lanes[WARP], *lane;
static ucontext_t scheduler;

static void require(bool holds, const char* what, int line) {
    if (holds) return;
    fprintf(stderr, "%s at line %d of %s, in block %u\n", what, line, KERNEL, _ctaid_x.u32);
    abort();
}

static bool is_inside(const Span* spans, u64 address, u64 size) {
    while (spans->size && (address < spans->start || address + size > spans->start + spans->size))
        spans++;
    return spans->size;
}

static void* checked(u64 address, u64 size, int spaces, int line);

static u32 shuffled(u32 value, u32 distance, u32 clamp, u32 mask, int line) {
    require(clamp == WARP - 1 && mask == ~0u, "a shuffle in part of a warp", line);
    int turn = lane->shuffles++ % 2;
    lane->values[turn] = value, lane->lines[turn] = line;
    swapcontext(&lane->context, &scheduler);
    struct Lane* other = &lanes[(lane - lanes) ^ distance];
    require(other->shuffles >= lane->shuffles && other->lines[turn] == line, "divergence", line);
    return other->values[turn];
}

static s64 saturated_s64(f64 x) { return x >= 0x1p63 ? INT64_MAX : x > -0x1p63 ? (s64)x : INT64_MIN; }
static s32 saturated_s32(f32 x) { return isnan(x) ? 0 : fmax(fmin(x, INT32_MAX), INT32_MIN); }

static u64 inserted(u64 field, u64 into, int place, int length) {
    u64 mask = (((unsigned __int128)1 << length) - 1) << place;
    return into & ~mask | field << place & mask;
}

#include KERNEL

static void* checked(u64 address, u64 size, int spaces, int line) {
    static const Span tables[] = {TABLES{0, 0}};
    bool is_local = address - (u64)lane->stack < STACK;
    require(address % size == 0, "a misaligned address", line);
    require(spaces & (is_local ? LOCAL : GLOBAL), "an address in the wrong space", line);
    require(is_local || is_inside(arrays, address, size) || is_inside(tables, address, size),
            "an address outside the arrays", line);
    return (void*)address;
}

static void run_lane(void) {
    ENTRY(launched);
    lane->is_running = false;
}

static void run_warp(int first, int count) {
    for (lane = lanes; lane < lanes + WARP; lane++) {
        lane->shuffles = 0;
        if (!(lane->is_running = lane < lanes + count)) continue;
        getcontext(&lane->context);
        lane->context.uc_stack = (stack_t){.ss_sp = lane->stack, .ss_size = STACK};
        lane->context.uc_link = &scheduler;
        makecontext(&lane->context, run_lane, 0);
    }
    for (bool any = true; any;)
        for (any = false, lane = lanes; lane < lanes + WARP; lane++) {
            if (!lane->is_running) continue;
            int thread = first + (lane - lanes);
            _tid_x.u32 = thread % _ntid_x.u32, _tid_y.u32 = thread / _ntid_x.u32, any = true;
            swapcontext(&scheduler, &lane->context);
        }
}

// Blocks run backwards, which shows any that relies on an earlier one.
void launch(const u32* grid, const u32* block, const Reg* words, int count, const Span* spans) {
    int threads = block[0] * block[1];
    require(count == WORDS, "a wrong count of parameters", 0);
    require(threads <= 1024 && block[2] == 1, "too large a block", 0);
    require(grid[0] && grid[1] - 1 < 65535 && grid[2] - 1 < 65535, "a wrong grid", 0);
    launched = words, arrays = spans;
    _nctaid_x.u32 = grid[0], _ntid_x.u32 = block[0], _ntid_y.u32 = block[1];
    for (_ctaid_z.u32 = grid[2]; _ctaid_z.u32--;)
        for (_ctaid_y.u32 = grid[1]; _ctaid_y.u32--;)
            for (_ctaid_x.u32 = grid[0]; _ctaid_x.u32--;)
                for (int first = 0; first < threads; first += WARP)
                    run_warp(first, threads - first < WARP ? threads - first : WARP);
}
