// Device memory, and a check on every access that a kernel makes to it.
//
// Kernels are compiled with -fsanitize=kernel-address, which calls the functions at the end of
// this file. All allocations lie in one reserved range, with unused space between them.

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

#include "emulator.h"

size_t accesses = 0;

namespace {

constexpr size_t RANGE = size_t(1) << 42, PAGE = 4096, GAP = 4 * PAGE;

struct Allocation { size_t size; int device; };

char* const arena = (char*)mmap(nullptr, RANGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
// Addresses are never used again, so a use after a release is caught too.
size_t used = GAP, live = 0;
std::map<const char*, Allocation> allocations;

const size_t interrupt_at = std::stoull(setting("EMULATE_INTERRUPT_AT", "0"));

void check(const char* address, size_t size) {
    // The stack, shared memory and parameters lie elsewhere.
    if (address < arena || address >= arena + RANGE) return;
    if (!is_allocated(address, size, current_device)) fail(ILLEGAL_ADDRESS, "an access out of bounds");
    if (++accesses == interrupt_at) {
        std::raise(SIGINT);
        // Another thread of tsr's notes the signal, and a busy machine must get to run it.
        sleep(1);
    }
}

}  // namespace

char* allocate(size_t size, int device) {
    if (arena == MAP_FAILED || size > CAPACITY - live || size + 2 * GAP > RANGE - used) return nullptr;
    char* address = arena + used;
    used += (size + GAP) / PAGE * PAGE;
    live += size;
    allocations[address] = {size, device};
    // New memory is not zero on a GPU either.
    std::memset(address, 0xa5, size);
    return address;
}

bool release(char* address) {
    auto found = allocations.find(address);
    if (found == allocations.end()) return false;
    madvise(address, found->second.size, MADV_DONTNEED);
    live -= found->second.size;
    allocations.erase(found);
    return true;
}

bool is_allocated(const char* address, size_t size, int device) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return false;
    auto [start, allocation] = *--after;
    return address + size <= start + allocation.size && allocation.device == device;
}

#define CHECKS(size)                                                                 \
    void __asan_load##size##_noabort(const char* address) { check(address, size); }  \
    void __asan_store##size##_noabort(const char* address) { check(address, size); }

extern "C" {
CHECKS(1) CHECKS(2) CHECKS(4) CHECKS(8) CHECKS(16)
void __asan_loadN_noabort(const char* address, size_t size) { check(address, size); }
void __asan_storeN_noabort(const char* address, size_t size) { check(address, size); }
void __asan_handle_no_return() {}
}
