// Enough of CUDA for a C++20 compiler to run kernels.cu unchanged, one thread at a time.
// A kernel with a barrier becomes a coroutine, which sleeps there until its whole block arrives.
#include <math.h>

#include <coroutine>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

static struct { unsigned int x; } blockIdx, blockDim, threadIdx;
static std::vector<std::pair<unsigned int, std::coroutine_handle<>>> at_barrier;

struct Barrier : std::suspend_always {
    void await_suspend(std::coroutine_handle<> thread) { at_barrier.push_back({threadIdx.x, thread}); }
};

struct Thread {
    void get_return_object() {}
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
};

template <class... Parameters>
struct std::coroutine_traits<void, Parameters...> { using promise_type = Thread; };

#define __global__
#define __device__ inline
#define __shared__ static
#define __syncthreads() co_await Barrier{}

// The nearest float16, with ties to even. Its exponent is at least -14.
inline unsigned short to_float16(float x) {
    unsigned short sign = signbit(x) ? 0x8000 : 0;
    if (!(fabsf(x) < 65520.0f)) return sign | (x == x ? 0x7C00 : 0x7E00);
    int exponent = ilogbf(fmaxf(fabsf(x), 0x1p-14f));
    return sign | (((exponent + 14) << 10) + (int)nearbyintf(ldexpf(fabsf(x), 10 - exponent)));
}

// A loop's handle is the address of its flag.
extern "C" inline void cudaGraphSetConditional(unsigned long long loop, unsigned int again) {
    *reinterpret_cast<unsigned int*>(loop) = again;
}

template <class T>
T argument(const char** slots, size_t index) {
    T value;
    std::memcpy(&value, slots[index], sizeof value);
    return value;
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), unsigned int blocks, unsigned int threads,
            const char** slots) {
    auto run_thread = [&]<size_t... indices>(std::index_sequence<indices...>) {
        kernel(argument<Parameters>(slots, indices)...);
    };
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
            run_thread(std::index_sequence_for<Parameters...>{});
        while (!at_barrier.empty())
            for (auto [index, thread] : std::exchange(at_barrier, {})) {
                threadIdx.x = index;
                thread.resume();
            }
    }
}

// A type as the compiler sees it, in NumPy's words: "f4", "*f4" for a pointer, "V16" for a struct.
template <class T>
std::string type_name() {
    if constexpr (std::is_pointer_v<T>) return "*" + type_name<std::remove_pointer_t<T>>();
    else if constexpr (std::is_class_v<T>) return "V" + std::to_string(sizeof(T));
    else return (std::is_floating_point_v<T> ? "f" : std::is_signed_v<T> ? "i" : "u")
                + std::to_string(sizeof(T));
}

template <class... Parameters>
std::string type_names(void (*)(Parameters...)) { return ((type_name<Parameters>() + " ") + ...); }

#define EXPORT(kernel)                                                                             \
    extern "C" void launch_##kernel(unsigned int blocks, unsigned int threads, const char** slots) { \
        launch(kernel, blocks, threads, slots);                                                    \
    }                                                                                              \
    extern "C" const char* types_of_##kernel() {                                                   \
        static std::string names = type_names(kernel);                                             \
        return names.c_str();                                                                      \
    }
