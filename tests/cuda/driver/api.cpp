// The part of the CUDA driver's API that tsr calls, for two emulated GPUs and one thread.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "emulator.h"

thread_local int current_device = -1;

const char* setting(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value && *value ? value : otherwise;
}

namespace {

constexpr int DEVICES = 2;

int driver_version() { return std::atoi(setting("EMULATE_DRIVER", "13")); }

// Only the first GPU poses as another.
int architecture(int device) { return device == 0 ? std::atoi(setting("EMULATE_ARCHITECTURE", "90")) : 90; }

void trace(const std::string& event) {
    if (*setting("EMULATE_TRACE")) std::fprintf(stderr, "emulated GPU: %s\n", event.c_str());
}

// Tests plant faults with EMULATE_REPLACE and EMULATE_WITH.
std::string planted(std::string source) {
    std::string from = setting("EMULATE_REPLACE");
    size_t at = from.empty() ? std::string::npos : source.find(from);
    return at == std::string::npos ? source : source.replace(at, from.size(), setting("EMULATE_WITH"));
}

// The path of the source as a library. `emulate` sets the folder.
std::string build(const std::string& source) {
    std::string folder = setting("EMULATE_FOLDER"), name = std::to_string(std::hash<std::string>()(source));
    if (std::string kept = setting("EMULATE_KEEP_SOURCES"); !kept.empty()) std::ofstream(kept + "/" + name + ".cu") << source;
    std::string library = folder + "/" + name + ".so", scratch = library + std::to_string(getpid());
    if (std::filesystem::exists(library)) return library;

    std::string command =
        "g++ -std=c++17 -O1 -w -shared -fPIC -fwrapv -ffp-contract=off -fno-strict-aliasing -fno-gnu-unique"
        " -fsanitize=kernel-address --param asan-instrumentation-with-call-threshold=0"
        " -include \"$EMULATE_FOLDER/simt.h\" -x c++ - -L\"$EMULATE_FOLDER\" -lcuda -Wl,-Bsymbolic"
        " -o \"$EMULATE_FOLDER/" + std::filesystem::path(scratch).filename().string() + "\"";
    FILE* compiler = popen(command.c_str(), "w");
    std::fprintf(compiler, "%s\nextern \"C\" void entry(void** p) { call_with(kernel, p); }\n", source.c_str());
    if (pclose(compiler) == 0) std::filesystem::rename(scratch, library);
    return library;
}

Result within(const char* address, size_t size) {
    return is_allocated(address, size, current_device) ? SUCCESS : INVALID_VALUE;
}

}  // namespace

extern "C" {

int cuDriverGetVersion(int* version) { return *version = 1000 * driver_version(), SUCCESS; }

int cuInit(unsigned) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return visible && !*visible ? NO_DEVICE : SUCCESS;
}

int cuDeviceGetCount(int* count) { return *count = DEVICES, SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, ordinal < DEVICES ? SUCCESS : INVALID_DEVICE; }
int cuDeviceGetName(char* name, int len, int) { return std::snprintf(name, len, "emulated GPU"), SUCCESS; }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = CAPACITY, SUCCESS; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    enum { MULTIPROCESSORS = 16, THREADS_PER_MULTIPROCESSOR = 39, MAJOR = 75, MINOR = 76, MEMORY_POOLS = 115 };
    switch (attribute) {
        case MULTIPROCESSORS: return *value = 132, SUCCESS;
        case THREADS_PER_MULTIPROCESSOR: return *value = 2048, SUCCESS;
        case MAJOR: return *value = architecture(device) / 10, SUCCESS;
        case MINOR: return *value = architecture(device) % 10, SUCCESS;
        // So that both ways to allocate are tested.
        case MEMORY_POOLS: return *value = device == 0, SUCCESS;
        default: return INVALID_VALUE;
    }
}

int cuDevicePrimaryCtxRetain(size_t* context, int device) {
    if (device == 0 && *setting("EMULATE_BUSY")) return DEVICE_UNAVAILABLE;
    return *context = device + 1, SUCCESS;
}

int cuCtxSetCurrent(size_t context) { return current_device = int(context) - 1, SUCCESS; }
int cuCtxSynchronize() { return SUCCESS; }

int cuMemAlloc_v2(char** address, size_t size) {
    if (current_device < 0) return INVALID_CONTEXT;
    if (size == 0) return INVALID_VALUE;
    return (*address = allocate(size, current_device)) ? SUCCESS : OUT_OF_MEMORY;
}

int cuMemFree_v2(char* address) { return release(address) ? SUCCESS : INVALID_VALUE; }
int cuMemAllocAsync(char** address, size_t size, void*) { return cuMemAlloc_v2(address, size); }
int cuMemFreeAsync(char* address, void*) { return cuMemFree_v2(address); }

int cuMemsetD8_v2(char* address, unsigned char value, size_t size) {
    if (Result bad = within(address, size)) return bad;
    return std::memset(address, value, size), SUCCESS;
}

int cuMemcpyHtoD_v2(char* to, const void* from, size_t size) {
    if (Result bad = within(to, size)) return bad;
    return std::memcpy(to, from, size), SUCCESS;
}

int cuMemcpyDtoH_v2(void* to, const char* from, size_t size) {
    trace("download of " + std::to_string(size) + " bytes");
    if (Result bad = within(from, size)) return bad;
    return std::memcpy(to, from, size), SUCCESS;
}

int cuMemcpyDtoD_v2(char* to, const char* from, size_t size) {
    if (Result bad = within(from, size)) return bad;
    return cuMemcpyHtoD_v2(to, from, size);
}

int cuModuleLoadData(Kernel** module, const char* image) {
    int version, target, own = architecture(current_device);
    if (std::sscanf(image, "NVRTC %d for sm_%d", &version, &target) != 2 || version > driver_version()) return INVALID_IMAGE;
    if (target / 10 != own / 10 || target > own) return NO_BINARY_FOR_GPU;
    std::string source = planted(std::strchr(image, '\n') + 1);
    void* library = dlopen(build(source).c_str(), RTLD_NOW);
    if (!library) return std::fprintf(stderr, "emulated GPU: %s\n", dlerror()), INVALID_IMAGE;
    bool cooperative = source.find("__syncthreads") != source.npos || source.find("__shfl") != source.npos;
    *module = new Kernel{(void (*)(void**))dlsym(library, "entry"), cooperative};
    return SUCCESS;
}

int cuModuleGetFunction(Kernel** function, Kernel* module, const char*) { return *function = module, SUCCESS; }

int cuLaunchKernel(Kernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void*, void** parameters, void**) {
    if (grid_y * grid_z * block_y * block_z != 1 || shared_bytes > 0) return INVALID_VALUE;
    // Fewer blocks show whether a kernel covers work that is too large for one grid.
    if (unsigned most = std::atoi(setting("EMULATE_MOST_BLOCKS")); most > 0 && blocks > most) blocks = most;
    size_t before = accesses;
    Result result = run(*kernel, blocks, threads, parameters);
    trace("launch with " + std::to_string(accesses - before) + " accesses, in one block at most " + std::to_string(busiest_block));
    return result;
}
}
