// The primitives of ../reference.py. Arrays are C-contiguous. Every sum is taken in a fixed order,
// with no atomics, so that a seed fixes the bits. launch.py defines the names in capitals.
// A bias, slope or base comes with its size: that of one row, or of all. A layer's input may come
// in two parts, `total` and `more`; the second is null if it does not.

// A number that differs from step to step. In a recording it is read from the step's own row.
template <class T>
struct Varying {
    const T* recorded;
    T given;
    __device__ operator T() const { return recorded ? *recorded : given; }
};
using Number = Varying<double>;
using Word = Varying<unsigned long long>;

struct Term { const float* layer; long long size; Number factor; };
struct Terms { long long count; Term each[MAX_TERMS]; };
struct Sum { float* vector; float* onto; long long columns; Number keep; Terms terms; };
struct Sums { Sum each[MAX_SUMS]; };

#ifdef GRAPH_LOOPS  // an old NVRTC or driver cannot link this function
extern "C" __device__ void cudaGraphSetConditional(unsigned long long loop, unsigned int again);
#else
#define cudaGraphSetConditional(loop, again)
#endif

#if __CUDA_ARCH__ >= 700
#define GRID_CONSTANT __grid_constant__
#else
#define GRID_CONSTANT
#endif

#ifdef __CUDA_ARCH__  // the bits of the nearest float16, with no need for CUDA's headers
__device__ unsigned short to_float16(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#endif

__device__ long long thread_index() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

// One entry of stream.uniforms.
__device__ float uniform(unsigned long long start, long long row, long long column,
                         long long columns) {
    unsigned long long word = row * ((columns + 1) / 2) + column / 2 + 1;
    word = start + word * GAMMA;
    word = (word ^ (word >> 30)) * MIX_1;
    word = (word ^ (word >> 27)) * MIX_2;
    word ^= word >> 31;
    unsigned int bits = (unsigned int)(column % 2 ? word >> 32 : word);
    return ((float)(bits >> 9) + 0.5f) * (1.0f / (1 << 23));
}

__device__ float logistic(float x) { return 1.0f / (1.0f + expf(-x)); }

__device__ float softplus(float x) { return fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x))); }

__device__ float input(const float* total, const float* more, long long i) {
    return more ? total[i] + more[i] : total[i];
}

// Unlike fmaxf, this keeps a NaN.
__device__ float larger(float a, float b) { return a > b || a != a ? a : b; }

__device__ double sum_of_block(const double* parts) {
    double sum = 0.0;
    for (unsigned int thread = 0; thread < blockDim.x; ++thread) sum += parts[thread];
    return sum;
}

// Entry i of the terms, laid end to end.
__device__ float stacked(const Terms& terms, long long i) {
    int term = 0;
    while (i >= terms.each[term].size) i -= terms.each[term++].size;
    return (float)terms.each[term].factor * terms.each[term].layer[i];
}

// One thread an entry

extern "C" __global__ void take_rows(long long size, long long columns, float* out,
                                     const float* array, const long long* order, Word first) {
    long long i = thread_index();
    if (i < size) out[i] = array[order[first + i / columns] * columns + i % columns];
}

extern "C" __global__ void sigmoid(long long size, float* out, const float* total,
                                   const float* more, const float* bias, long long biases,
                                   float scale) {
    long long i = thread_index();
    if (i < size) out[i] = logistic(scale * input(total, more, i) + bias[i % biases]);
}

extern "C" __global__ void draw(long long size, long long columns, float* out,
                                const float* probabilities, Word start) {
    long long i = thread_index();
    if (i < size) out[i] = uniform(start, i / columns, i % columns, columns) < probabilities[i];
}

extern "C" __global__ void sample_from_logits(long long size, long long columns, float* out,
                                              const float* total, const float* more,
                                              const float* bias, long long biases, float scale,
                                              Word start) {
    long long i = thread_index();
    if (i >= size) return;
    float probability = logistic(scale * input(total, more, i) + bias[i % biases]);
    out[i] = uniform(start, i / columns, i % columns, columns) < probability;
}

extern "C" __global__ void normal(long long size, long long columns, float* out, Word radii,
                                  Word angles) {
    long long i = thread_index(), row = i / columns, column = i % columns;
    if (i >= size) return;
    float radius = sqrtf(-2.0f * logf(uniform(radii, row, column, columns)));
    out[i] = radius * cosf(6.2831853f * uniform(angles, row, column, columns));
}

extern "C" __global__ void backpropagate_sigmoid(long long size, float* out,
                                                 const float* gradient, const float* activity) {
    long long i = thread_index();
    if (i < size) out[i] = gradient[i] * activity[i] * (1.0f - activity[i]);
}

extern "C" __global__ void compute_linear_combination(long long size, float* out,
                                                      const GRID_CONSTANT Terms terms,
                                                      Number constant) {
    long long i = thread_index();
    if (i >= size) return;
    float sum = (float)constant;
    for (int index = 0; index < terms.count; ++index) {
        const Term& term = terms.each[index];
        sum += (float)term.factor * term.layer[term.size == size ? i : i % term.size];
    }
    out[i] = sum;
}

extern "C" __global__ void stack(long long size, float* left, long long lefts,
                                 const GRID_CONSTANT Terms below, float* right,
                                 const GRID_CONSTANT Terms above) {
    long long i = thread_index();
    if (i < lefts) left[i] = stacked(below, i);
    else if (i < size) right[i - lefts] = stacked(above, i - lefts);
}

extern "C" __global__ void round_to_float16(long long size, unsigned short* out,
                                            const float* values) {
    long long i = thread_index();
    if (i < size) out[i] = to_float16(values[i]);
}

// Unless they are null, `rounded` gets the new values, and `whole_step` what the velocity gained.
extern "C" __global__ void ascend(long long size, float* values, float* velocity,
                                  unsigned short* rounded,
                                  const float* gradient, Number factor, Number momentum,
                                  Number shrink, float* whole_step) {
    long long i = thread_index();
    if (i >= size) return;
    float value = values[i], step = (float)factor * gradient[i] - (float)shrink * value;
    float speed = (float)momentum * velocity[i] + step;
    velocity[i] = speed;
    values[i] = value + speed;
    if (rounded) rounded[i] = to_float16(value + speed);
    if (whole_step) whole_step[i] = step;
}

extern "C" __global__ void adam(long long size, float* parameters, const float* gradient,
                                float* means, float* squares, Number mean_weight,
                                Number square_weight, Number rate, float floor, float epsilon) {
    long long i = thread_index();
    if (i >= size) return;
    float slope = gradient[i] + floor;
    float mean = (float)(1.0 - mean_weight) * means[i] + (float)mean_weight * slope;
    float square = (float)(1.0 - square_weight) * squares[i] + (float)square_weight * slope * slope;
    means[i] = mean;
    squares[i] = square;
    parameters[i] -= (float)rate * mean / (sqrtf(square) + epsilon);
}

// One block for each BAND columns of each sum. Its threads share the rows, BAND to a row.

extern "C" __global__ void accumulate_sums(const GRID_CONSTANT Sums sums) {
    __shared__ float parts[BAND * MAX_LANES];
    long long first = blockIdx.x * BAND;
    int job = 0;
    while (first >= sums.each[job].columns)
        first -= (sums.each[job++].columns + BAND - 1) / BAND * BAND;
    const Sum& sum = sums.each[job];
    long long column = first + threadIdx.x % BAND, lane = threadIdx.x / BAND;
    long long lanes = blockDim.x / BAND;
    float partial_sum = 0.0f;
    for (int index = 0; index < sum.terms.count && column < sum.columns; ++index) {
        const Term& term = sum.terms.each[index];
        float part = 0.0f;
#pragma unroll 8
        for (long long i = lane * sum.columns + column; i < term.size; i += lanes * sum.columns)
            part += term.layer[i];
        partial_sum += (float)term.factor * part;
    }
    parts[threadIdx.x] = partial_sum;
    __syncthreads();
    if (lane == 0 && column < sum.columns) {
        for (long long other = 1; other < lanes; ++other)
            partial_sum += parts[other * BAND + threadIdx.x];
        float keep = (float)sum.keep;
        if (keep != 0.0f) partial_sum += keep * sum.vector[column];
        sum.vector[column] = partial_sum;
        if (sum.onto) sum.onto[column] += partial_sum;
    }
}

// One block a row: its threads share the columns, and the first one joins their parts.

// With `moving`, only its rows count: they take the new values, and add to the change so far.
extern "C" __global__ void compute_max_change(long long columns, float* out, const float* before,
                                              const float* after, const float* moving,
                                              float* kept) {
    __shared__ float parts[MAX_THREADS];
    long long row = blockIdx.x;
    bool counts = !moving || moving[row] != 0.0f;
    float maximum = moving ? out[row] : 0.0f;
    for (long long column = threadIdx.x; counts && column < columns; column += blockDim.x) {
        long long i = row * columns + column;
        maximum = larger(maximum, fabsf(after[i] - before[i]));
        if (moving) kept[i] = after[i];
    }
    parts[threadIdx.x] = maximum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (unsigned int thread = 1; thread < blockDim.x; ++thread)
            maximum = larger(maximum, parts[thread]);
        out[row] = maximum;
    }
}

extern "C" __global__ void scan(long long columns, float* out, float* means, const float* hidden,
                                long long units, const float* fields, const float* weights,
                                const float* free_mask, long long free_mask_size, Word start) {
    __shared__ double parts[MAX_THREADS];
    long long row = blockIdx.x;
    means += row * columns;
    free_mask += row * columns % free_mask_size;
    for (long long unit = 0; unit < units; ++unit) {
        float old = hidden[row * units + unit], partial_sum = 0.0f;
        for (long long column = threadIdx.x; column < columns; column += blockDim.x) {
            float weight = weights[column * units + unit];
            partial_sum += free_mask[column] * weight * (means[column] + (0.5f - old) * weight);
        }
        parts[threadIdx.x] = partial_sum;
        __syncthreads();
        float probability = logistic(fields[row * units + unit] + (float)sum_of_block(parts));
        float now = uniform(start, row, unit, units) < probability;
        for (long long column = threadIdx.x; column < columns; column += blockDim.x)
            means[column] += (now - old) * weights[column * units + unit];
        if (threadIdx.x == 0) out[row * units + unit] = now;
        __syncthreads();
    }
}

extern "C" __global__ void anneal_summed_out(long long columns, float* out, double* log_weights,
                                             const float* total, const float* more,
                                             const float* slope, long long slopes,
                                             const float* base, long long bases, Number old_beta,
                                             Number new_beta, Word start) {
    __shared__ double parts[MAX_THREADS];
    long long row = blockIdx.x;
    slope += row * columns % slopes;
    base += row * columns % bases;
    float from = (float)old_beta, to = (float)new_beta;
    unsigned long long origin = start;
    double gain = 0.0;
    for (long long column = threadIdx.x; column < columns; column += blockDim.x) {
        float preactivation = input(total, more, row * columns + column) + slope[column];
        float before = base[column] + from * preactivation;
        float after = base[column] + to * preactivation;
        gain += softplus(after) - softplus(before);
        out[row * columns + column] = uniform(origin, row, column, columns) < logistic(after);
    }
    parts[threadIdx.x] = gain;
    __syncthreads();
    if (threadIdx.x == 0) log_weights[row] += sum_of_block(parts);
}

extern "C" __global__ void anneal_resampled(long long columns, float* out, double* log_weights,
                                            const float* states, const float* total,
                                            const float* more, const float* slope,
                                            long long slopes, const float* base, long long bases,
                                            Number old_beta, Number new_beta, Word start) {
    __shared__ double parts[MAX_THREADS];
    long long row = blockIdx.x;
    slope += row * columns % slopes;
    base += row * columns % bases;
    float to = (float)new_beta;
    unsigned long long origin = start;
    double gain = 0.0;
    for (long long column = threadIdx.x; column < columns; column += blockDim.x) {
        long long i = row * columns + column;
        gain += states[i] * slope[column];
        float probability = logistic(base[column] + to * (input(total, more, i) + slope[column]));
        out[i] = uniform(origin, row, column, columns) < probability;
    }
    parts[threadIdx.x] = gain;
    __syncthreads();
    if (threadIdx.x == 0) log_weights[row] += (new_beta - old_beta) * sum_of_block(parts);
}

// One block in all

// Mark the cases that have not converged. In a graph, `loop` continues while there are any.
extern "C" __global__ void update_convergence(long long rows, float* moving, float* change,
                                              float* sweeps, float tolerance, float max_sweeps,
                                              unsigned long long loop) {
    __shared__ unsigned int parts[MAX_THREADS];
    unsigned int any = 0;
    for (long long row = threadIdx.x; row < rows; row += blockDim.x) {
        sweeps[row] += moving[row];
        bool again = change[row] >= tolerance && sweeps[row] < max_sweeps;
        moving[row] = again;
        change[row] = 0.0f;
        any |= again;
    }
    parts[threadIdx.x] = any;
    __syncthreads();
    if (threadIdx.x == 0 && loop) {
        for (unsigned int thread = 1; thread < blockDim.x; ++thread) any |= parts[thread];
        cudaGraphSetConditional(loop, any);
    }
}

// Begins each replay: `table` has a row of `steps` values for each of the numbers `now`.
extern "C" __global__ void next_numbers(long long numbers, unsigned long long* now,
                                        const unsigned long long* table, long long steps,
                                        long long* step) {
    for (long long number = threadIdx.x; number < numbers; number += blockDim.x)
        now[number] = table[number * steps + *step];
    __syncthreads();
    if (threadIdx.x == 0) ++*step;
}
