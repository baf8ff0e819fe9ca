// A stand-in for the NVRTC of CUDA `MAJOR`. Its "machine code" is the source itself, under a line
// that says who made it for which GPU. The driver compiles that.

#include <algorithm>
#include <cstring>
#include <string>

using Program = std::string*;

namespace {

constexpr int INVALID_OPTION = 5;
#if MAJOR == 12
constexpr int ARCHITECTURES[] = {50, 60, 61, 70, 75, 80, 86, 89, 90};
#else
constexpr int ARCHITECTURES[] = {75, 80, 86, 89, 90, 100, 120};
#endif

}  // namespace

extern "C" {

// No real minor version is 99, so caches keep the two apart.
int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = 99, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = std::size(ARCHITECTURES), 0; }
int nvrtcGetSupportedArchs(int* list) { return std::memcpy(list, ARCHITECTURES, sizeof ARCHITECTURES), 0; }

int nvrtcCreateProgram(Program* program, const char* source, const char*, int, char**, char**) {
    *program = new std::string(source);
    return 0;
}

int nvrtcCompileProgram(Program program, int count, const char** options) {
    for (int target : ARCHITECTURES) {
        std::string name = "sm_" + std::to_string(target);
        if (std::find(options, options + count, "-arch=" + name) == options + count) continue;
        program->insert(0, "NVRTC " + std::to_string(MAJOR) + " for " + name + "\n");
        return 0;
    }
    return INVALID_OPTION;
}

int nvrtcGetCUBINSize(Program program, size_t* size) { return *size = program->size() + 1, 0; }
int nvrtcGetCUBIN(Program program, char* image) { return std::strcpy(image, program->c_str()), 0; }
int nvrtcDestroyProgram(Program* program) { return delete *program, 0; }
}
