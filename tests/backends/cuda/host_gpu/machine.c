// Runs a kernel that ptx_to_c.py wrote. It ends the process wherever a GPU might fault, hang or race.
#undef _FORTIFY_SOURCE  // which forbids jumping between stacks
#include <math.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define KINDS(F) \
    F(uint64_t, u64) F(uint32_t, u32) F(uint16_t, u16) F(uint8_t, u8) F(int64_t, s64) \
    F(int32_t, s32) F(int16_t, s16) F(int8_t, s8) F(double, f64) F(float, f32) F(bool, pred)
#define TYPE(type, name) typedef type name;
#define FIELD(type, name) type name;
KINDS(TYPE)
typedef union { KINDS(FIELD) } Reg;
typedef struct { u64 start, size; } Span;

enum { WARP = 32, THREADS = 256, STACK = 1 << 20, MOST_SHARED = 227 << 10, WATCHED = 1 << 19 };
enum { LOCAL = 1, GLOBAL = 2, SHARED = 4 };
enum Use { READ, WRITE, ATOMIC };
enum Wait { NOTHING, SHUFFLE, WARP_BARRIER, BLOCK_BARRIER, ENDED };

static Reg _tid_x, _tid_y, _ntid_x, _ntid_y, _ctaid_x, _ctaid_y, _ctaid_z, _nctaid_x;
static Reg _dynamic_smem_size;
static const Reg* launched;
static const Span* arrays;  // up to one of size 0
static _Alignas(128) u8 shared_memory[MOST_SHARED];
// Blocks and barriers are numbered through all launches.
static u32 first_block, block_number, block_barriers, warp_barriers[THREADS / WARP];

static struct Lane {
    jmp_buf context;
    bool is_started;
    enum Wait wait;
    int line, shuffles;
    u32 values[2];
    _Alignas(16) u8 stack[STACK];
} lanes[THREADS], *lane;
static jmp_buf scheduler;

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

static void* checked(u64 address, u64 size, int spaces, enum Use use, int line);

static void wait_for(enum Wait wait, u32 mask, int line) {
    require(mask == ~0u, "a wait in part of a warp", line);
    lane->wait = wait, lane->line = line;
    if (!_setjmp(lane->context)) _longjmp(scheduler, 1);
}

static u32 shuffled(u32 value, u32 source, u32 clamp, u32 mask, int line) {
    require(clamp == WARP - 1 && source < WARP, "a shuffle in part of a warp", line);
    int turn = lane->shuffles++ % 2;
    lane->values[turn] = value;
    wait_for(SHUFFLE, mask, line);
    return lanes[(lane - lanes) / WARP * WARP + source].values[turn];
}

static s64 saturated_s64(f64 x) { return x >= 0x1p63 ? INT64_MAX : x > -0x1p63 ? (s64)x : INT64_MIN; }
static s32 saturated_s32(f32 x) { return isnan(x) ? 0 : fmax(fmin(x, INT32_MAX), INT32_MIN); }

static u64 inserted(u64 field, u64 into, int place, int length) {
    u64 mask = (((unsigned __int128)1 << length) - 1) << place;
    return into & ~mask | field << place & mask;
}

#include KERNEL

// A word's last write, and its last reads by two threads. A clash of hashes only forgets them.
typedef struct { u32 block, block_barriers, warp_barriers; u8 thread, use; } Access;
static struct Word { u64 address; Access write, reads[2]; } words[WATCHED];

static bool is_ordered(Access earlier, Access now, bool is_shared) {
    if (earlier.block != now.block) return is_shared || earlier.block < first_block;
    if (earlier.thread == now.thread || earlier.block_barriers != now.block_barriers) return true;
    return earlier.thread / WARP == now.thread / WARP && earlier.warp_barriers != now.warp_barriers;
}

static void watch(u64 address, enum Use use, bool is_shared, int line) {
    int thread = lane - lanes;
    Access now = {block_number, block_barriers, warp_barriers[thread / WARP], thread, use};
    struct Word* word = &words[(address / 4 + (address >> 21) * 40503) % WATCHED];
    if (word->address != address) *word = (struct Word){address};
    bool are_atomic = use == ATOMIC && word->write.use == ATOMIC;
    require(are_atomic || is_ordered(word->write, now, is_shared), "a race with a write", line);
    if (use == READ) {
        if (word->reads[0].thread != thread || word->reads[0].block != block_number)
            word->reads[1] = word->reads[0];
        word->reads[0] = now;
        return;
    }
    for (int k = 0; k < 2; k++)
        require(is_ordered(word->reads[k], now, is_shared), "a race with a read", line);
    word->write = now;
}

static void* checked(u64 address, u64 size, int spaces, enum Use use, int line) {
    static const Span tables[] = {TABLES{0, 0}};
    bool is_local = address - (u64)lane->stack < STACK;
    bool is_shared = address - (u64)shared_memory < _dynamic_smem_size.u32;
    require(address % size == 0, "a misaligned address", line);
    require(spaces & (is_local ? LOCAL : is_shared ? SHARED : GLOBAL), "a wrong space", line);
    if (is_local || is_inside(tables, address, size)) return (void*)address;
    require(is_shared || is_inside(arrays, address, size), "an address outside the arrays", line);
    for (u64 word = address; word < address + size; word += 4) watch(word, use, is_shared, line);
    return (void*)address;
}

static void serve(void) {
    for (;;) {
        ENTRY(launched);
        wait_for(ENDED, ~0u, 0);
    }
}

static void resume(int thread) {
    lane = &lanes[thread];
    _tid_x.u32 = thread % _ntid_x.u32, _tid_y.u32 = thread / _ntid_x.u32;
    if (_setjmp(scheduler)) return;
    if (lane->is_started) _longjmp(lane->context, 1);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = lane->stack, .ss_size = STACK};
    makecontext(&start, serve, 0);
    lane->is_started = true;
    setcontext(&start);
}

// Until all its lanes have ended or are at the block's barrier.
static void run_warp(int first, int stop) {
    for (;;) {
        for (int thread = first; thread < stop; thread++) resume(thread);
        enum Wait wait = lanes[first].wait;
        for (int thread = first; thread < stop; thread++)
            require(lanes[thread].wait == wait, "divergence", lanes[thread].line);
        if (wait >= BLOCK_BARRIER) return;
        require(stop - first == WARP, "a wait in part of a warp", lanes[first].line);
        warp_barriers[first / WARP] += wait == WARP_BARRIER;
    }
}

static void run_block(int threads) {
    block_number++;
    memset(shared_memory, 0xEE, _dynamic_smem_size.u32);
    for (int thread = 0; thread < threads; thread++) lanes[thread].shuffles = 0;
    do {
        for (int first = 0; first < threads; first += WARP)
            run_warp(first, first + WARP < threads ? first + WARP : threads);
        for (int thread = 0; thread < threads; thread++)
            require(lanes[thread].line == lanes[0].line, "divergence", lanes[thread].line);
        block_barriers++;
    } while (lanes[0].wait != ENDED);
}

// Blocks run backwards, which shows any that relies on an earlier one.
void launch(const u32* grid, const u32* block, int shared, const Reg* given, int count,
            const Span* spans) {
    int threads = block[0] * block[1];
    require(count == WORDS, "a wrong count of parameters", 0);
    require(threads <= THREADS && block[2] == 1 && shared <= MOST_SHARED, "too large a block", 0);
    require(grid[0] && grid[1] - 1 < 65535 && grid[2] - 1 < 65535, "a wrong grid", 0);
    launched = given, arrays = spans, first_block = block_number + 1;
    _nctaid_x.u32 = grid[0], _ntid_x.u32 = block[0], _ntid_y.u32 = block[1];
    _dynamic_smem_size.u32 = shared;
    for (_ctaid_z.u32 = grid[2]; _ctaid_z.u32--;)
        for (_ctaid_y.u32 = grid[1]; _ctaid_y.u32--;)
            for (_ctaid_x.u32 = grid[0]; _ctaid_x.u32--;) run_block(threads);
}
