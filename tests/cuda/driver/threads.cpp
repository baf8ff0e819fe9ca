// Runs a grid one block at a time. Each thread is a fiber that runs until it waits or ends, so
// a missing barrier gives a wrong result every time.

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <vector>

#include "emulator.h"

struct Index { unsigned x, y, z; };
extern "C" {
Index threadIdx, blockIdx, blockDim, gridDim;
}
size_t busiest_block;

namespace {

constexpr size_t STACK = 64 << 10;
constexpr unsigned WARP = 32, MAX_THREADS = 1024;

enum State { READY, AT_BARRIER, AT_SHUFFLE, ENDED };

struct Fiber {
    ucontext_t context;
    State state;
    int line;
    unsigned offered, flip, received;
    std::unique_ptr<char[]> stack{new char[STACK]};
};

std::vector<Fiber> fibers(MAX_THREADS);
ucontext_t scheduler;
const Kernel* running;
void** arguments;
Result outcome;

const bool backwards = *setting("EMULATE_BACKWARDS");

// Which of `count` blocks or threads has the `turn`th turn.
unsigned whose(unsigned turn, unsigned count) { return backwards ? count - 1 - turn : turn; }

void report(Result result, const std::string& why) {
    std::fprintf(stderr, "emulated GPU: %s, in block %u\n", why.c_str(), blockIdx.x);
    outcome = result;
}

void wait(State state) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.state = state;
    swapcontext(&fiber.context, &scheduler);
}

// Threads that never wait share one fiber.
void thread_main() {
    if (running->cooperative) running->entry(arguments);
    for (unsigned turn = 0; !running->cooperative && turn < blockDim.x; turn++) {
        threadIdx.x = whose(turn, blockDim.x);
        running->entry(arguments);
    }
    fibers[running->cooperative ? threadIdx.x : 0].state = ENDED;
}

// Lets waiting threads go on, and says whether any can.
bool release(unsigned count) {
    auto all = [](auto first, auto last, State state) {
        return std::all_of(first, last, [&](Fiber& fiber) { return fiber.state == state && (state != AT_BARRIER || fiber.line == first->line); });
    };
    auto begin = fibers.begin();
    bool shuffled = false;
    for (unsigned warp = 0; warp + WARP <= count; warp += WARP) {
        if (!all(begin + warp, begin + warp + WARP, AT_SHUFFLE)) continue;
        for (unsigned lane = warp; lane < warp + WARP; lane++) {
            fibers[lane].received = fibers[lane ^ fibers[lane].flip].offered;
            fibers[lane].state = READY;
        }
        shuffled = true;
    }
    if (shuffled || all(begin, begin + count, ENDED)) return shuffled;
    if (!all(begin, begin + count, AT_BARRIER)) {
        report(LAUNCH_FAILED, "a divergent barrier or shuffle");
        return false;
    }
    std::for_each(begin, begin + count, [](Fiber& fiber) { fiber.state = READY; });
    return true;
}

void run_block() {
    unsigned count = running->cooperative ? blockDim.x : 1;
    for (unsigned nth = 0; nth < count; nth++) {
        Fiber& fiber = fibers[nth];
        getcontext(&fiber.context);
        fiber.context.uc_stack = {fiber.stack.get(), 0, STACK};
        fiber.context.uc_link = &scheduler;
        makecontext(&fiber.context, thread_main, 0);
        fiber.state = READY;
    }
    do {
        for (unsigned turn = 0; turn < count && outcome == SUCCESS; turn++) {
            unsigned nth = threadIdx.x = whose(turn, count);
            if (fibers[nth].state == READY) swapcontext(&scheduler, &fibers[nth].context);
        }
    } while (outcome == SUCCESS && release(count));
}

}  // namespace

void fail(Result result, const std::string& why) {
    report(result, why);
    setcontext(&scheduler);
    __builtin_unreachable();
}

Result run(const Kernel& kernel, unsigned blocks, unsigned threads, void** parameters) {
    if (blocks == 0 || blocks > 0x7fffffff || threads == 0 || threads > MAX_THREADS) return INVALID_VALUE;
    running = &kernel, arguments = parameters, outcome = SUCCESS;
    gridDim = {blocks, 1, 1}, blockDim = {threads, 1, 1};
    busiest_block = 0;
    for (unsigned turn = 0; turn < blocks && outcome == SUCCESS; turn++) {
        size_t before = accesses;
        blockIdx.x = whose(turn, blocks);
        run_block();
        busiest_block = std::max(busiest_block, accesses - before);
    }
    return outcome;
}

extern "C" void emulated_barrier(int line) {
    fibers[threadIdx.x].line = line;
    wait(AT_BARRIER);
}

extern "C" unsigned emulated_shuffle(unsigned mask, unsigned value, int flip) {
    if (mask != 0xffffffff || unsigned(flip) >= WARP) fail(LAUNCH_FAILED, "a shuffle that is not of a whole warp");
    Fiber& fiber = fibers[threadIdx.x];
    fiber.offered = value, fiber.flip = flip;
    wait(AT_SHUFFLE);
    return fiber.received;
}
