#pragma once

#include <cstddef>
#include <string>

// The error codes of the CUDA driver that the stand-in gives.
enum Result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    DEVICE_UNAVAILABLE = 46,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    ILLEGAL_ADDRESS = 700,
    LAUNCH_FAILED = 719,
};

struct Kernel {
    void (*entry)(void** parameters);
    // Whether its threads wait for each other.
    bool cooperative;
};

// api.cpp
const char* setting(const char* name, const char* otherwise = "");

// memory.cpp
constexpr size_t CAPACITY = size_t(8) << 30;
char* allocate(size_t size, int device);
bool release(char* address);
bool is_allocated(const char* address, size_t size, int device);
// How often kernels have read or written device memory, which stands in for time.
extern size_t accesses;

// threads.cpp
// The accesses of the busiest block of the last launch.
extern size_t busiest_block;
Result run(const Kernel& kernel, unsigned blocks, unsigned threads, void** parameters);
// Ends the launch that is running.
[[noreturn]] void fail(Result result, const std::string& why);

// The GPU of the current context, or -1.
extern thread_local int current_device;
