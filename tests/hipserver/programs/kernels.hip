/* A program with kernels of its own, which it launches with <<<>>>. */

#include "hip.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

namespace blas {
template <typename T> __global__ void axpy(T a, const T *x, T *y, int n) {
  int i = GLOBAL_ID;
  if (i < n) y[i] += a * x[i]; // line: axpy
}
}

struct Mixed { char tag; double scale; int *out; short steps[3]; };
__global__ void by_value(bool negate, Mixed mixed, char last) {
  int value = mixed.tag + mixed.scale * mixed.steps[LOCAL_ID] + last;
  mixed.out[LOCAL_ID] = negate ? -value : value;
}

__constant__ int weights[4];
__device__ int total = 100;
__managed__ int tally = 7;
__global__ void weigh() {
  __atomic_fetch_add(&total, weights[LOCAL_ID], __ATOMIC_RELAXED);
  __atomic_fetch_add(&tally, 1, __ATOMIC_RELAXED);
}

__global__ void reverse(int *data, bool has_barrier) {
  extern __shared__ int tile[];
  tile[LOCAL_ID] = data[LOCAL_ID];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  if (has_barrier) __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  data[LOCAL_ID] = tile[127 - LOCAL_ID];
}

__global__ __launch_bounds__(64) void mark_row(int *rows) { rows[__builtin_amdgcn_workgroup_id_y()] = 1; }

__global__ void spin(volatile int *flag) {
  while (!*flag) {}
}

__global__ void trap() { __builtin_trap(); } // line: trap

__device__ __attribute__((noinline)) int descend(int depth) {
  int frame[16] = {depth};
  asm volatile("" : : "v"((__attribute__((address_space(5))) int *)frame) : "memory");
  return depth ? descend(depth - 1) + frame[0] : 0;
}
__global__ void recurse(int *result, int depth) { *result = descend(depth); }

static float *on_device(const float *host, int n) {
  float *device;
  OK(hipMalloc(&device, n * sizeof(float))); // line: allocation
  OK(hipMemcpy(device, host, n * sizeof(float), hipMemcpyHostToDevice));
  return device;
}

static void *checked_axpy(void *factor) {
  float x[1000], y[1000], a = (size_t)factor;
  for (int i = 0; i < 1000; i++) x[i] = i, y[i] = 1;
  float *dx = on_device(x, 1000), *dy = on_device(y, 1000);
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  blas::axpy<<<4, 256, 0, stream>>>(a, dx, dy, 1000);
  OK(hipGetLastError());
  OK(hipMemcpyAsync(y, dy, sizeof y, hipMemcpyDeviceToHost, stream));
  OK(hipStreamSynchronize(stream));
  for (int i = 0; i < 1000; i++) EXPECT(y[i] == 1 + a * i);
  OK(hipFree(dx));
  OK(hipFree(dy));
  return 0;
}

SCENARIO(axpy) {
  checked_axpy((void *)2);
  checked_axpy((void *)3);
  char name[64];
  OK(hipDeviceGetName(name, sizeof name, 0));
  puts(name);
}

SCENARIO(structure) {
  int *out;
  OK(hipHostMalloc(&out, 3 * sizeof(int), 0));
  by_value<<<1, 3>>>(true, Mixed{1, 0.5, out, {10, 20, 30}}, 2);
  OK(hipDeviceSynchronize());
  EXPECT(out[0] == -8 && out[1] == -13 && out[2] == -18);
}

SCENARIO(variables) {
  int host[4] = {1, 2, 3, 4}, sum, *address;
  EXPECT(tally == 7);
  tally = 10;
  OK(hipMemcpyToSymbol(weights, host, sizeof host, 0, hipMemcpyHostToDevice));
  OK(hipMemcpyToSymbol(weights, host, sizeof(int), 12, hipMemcpyHostToDevice));
  weigh<<<1, 4>>>();
  OK(hipMemcpyFromSymbol(&sum, &total, sizeof sum, 0, hipMemcpyDeviceToHost));
  EXPECT(sum == 107 && tally == 14);
  OK(hipGetSymbolAddress(&address, &total));
  OK(hipMemset(address, 0, sizeof(int)));
  OK(hipMemcpy(&sum, address, sizeof sum, hipMemcpyDeviceToHost));
  EXPECT(sum == 0);
}

SCENARIO(past_variable) {
  int host[5] = {}, *address;
  EXPECT(hipMemcpyToSymbol(weights, host, sizeof host, 0, hipMemcpyHostToDevice) == 1);
  OK(hipGetSymbolAddress(&address, &total));
  EXPECT(hipMemcpy(address, host, 8, hipMemcpyHostToDevice) == 1);
  EXPECT(hipMemcpyToSymbol("weights", host, 4, 0, hipMemcpyHostToDevice) == 13);
}

SCENARIO(shared_memories) {
  float *pinned, *managed, *alias;
  static float registered[100];
  OK(hipHostMalloc(&pinned, 400, 0));
  OK(hipMallocManaged(&managed, 400, 1));
  OK(hipHostRegister(registered, 400, 0));
  for (int i = 0; i < 100; i++) pinned[i] = i, managed[i] = 1, registered[i] = 2;
  blas::axpy<<<1, 128>>>(2.f, pinned, managed, 100);
  blas::axpy<<<1, 128>>>(1.f, managed, registered, 50);
  OK(hipHostGetDevicePointer(&alias, registered + 50, 0));
  registered[99] = 3;
  blas::axpy<<<1, 128>>>(1.f, pinned, alias, 50);
  OK(hipDeviceSynchronize());
  EXPECT(managed[99] == 199 && registered[49] == 101 && registered[98] == 50 && registered[99] == 52);
  OK(hipHostUnregister(registered));
  OK(hipHostFree(pinned));
  OK(hipFree(managed));
}

SCENARIO(threads) {
  pthread_t threads[8];
  for (size_t i = 0; i < 8; i++) OK(pthread_create(&threads[i], 0, checked_axpy, (void *)i));
  for (pthread_t thread : threads) OK(pthread_join(thread, 0));
}

SCENARIO(forked) {
  checked_axpy((void *)1);
  pid_t child = fork();
  checked_axpy((void *)2);
  int status = 0;
  if (child) waitpid(child, &status, 0);
  OK(status);
}

SCENARIO(tall_grid) {
  int *rows;
  OK(hipMallocManaged(&rows, 70000 * sizeof(int), 1));
  mark_row<<<dim3(1, 70000), 1>>>(rows);
  OK(hipDeviceSynchronize());
  EXPECT(rows[69999] == 1);
}

SCENARIO(reversed) {
  int *data;
  OK(hipMallocManaged(&data, 128 * sizeof(int), 1));
  for (int i = 0; i < 128; i++) data[i] = i;
  bool has_barrier = !words[0];
  for (int repeat = 0; repeat < 5; repeat++) reverse<<<1, 128, 512>>>(data, has_barrier);
  OK(hipDeviceSynchronize());
  if (has_barrier) EXPECT(data[0] == 127 && data[127] == 0);
}

SCENARIO(cooperative) {
  int per_unit, units, grid, block, *rows;
  OK(hipMalloc(&rows, 4));
  void *arguments[] = {&rows};
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, (void *)reverse, 128, 32768));
  EXPECT(per_unit == 2);
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, (void *)mark_row, 0, 0));
  OK(hipDeviceGetAttribute(&units, 63, 0));
  EXPECT(block == 64 && units == 3 && grid == 3 * 32);
  OK(hipLaunchCooperativeKernel((void *)mark_row, grid, block, arguments, 0, 0));
  EXPECT(hipLaunchCooperativeKernel((void *)mark_row, 10 * grid, block, arguments, 0, 0) == 720);
}

SCENARIO(refused) {
  int *rows;
  OK(hipMalloc(&rows, 4));
  mark_row<<<1, 128>>>(rows); // line: refused
  printf("%s\n", hipGetErrorName(hipGetLastError()));
  reverse<<<1, 2048>>>(rows, true);
  printf("%s\n", hipGetErrorName(hipGetLastError()));
  reverse<<<1 << 24, 256>>>(rows, true);
  printf("%s\n", hipGetErrorName(hipGetLastError()));
  reverse<<<0, 256>>>(rows, true);
  printf("%s\n", hipGetErrorName(hipGetLastError()));
}

static void print_statuses() {
  printf("%s", hipGetErrorName(hipGetLastError()));
  printf(" %s", hipGetErrorName(hipDeviceSynchronize()));
  printf(" %s\n", hipGetErrorName(hipDeviceSynchronize()));
}

static float zeros[1000];

SCENARIO(overrun) {
  float *x = on_device(zeros, 1000), *y = on_device(zeros, 999);
  blas::axpy<<<4, 256>>>(1.f, x, y, 1000); // line: overrun
  print_statuses();
  if (words[0]) exit(atoi(words[0]));
}

SCENARIO(host_pointer) {
  blas::axpy<<<4, 256>>>(1.f, (float *)calloc(1000, 4), on_device(zeros, 1000), 1000);
  print_statuses();
}

SCENARIO(freed) {
  float *x = on_device(zeros, 1000), *y = on_device(zeros, 1000);
  OK(hipFree(x)); // line: freed
  blas::axpy<<<4, 256>>>(1.f, x, y, 1000);
  print_statuses();
}

SCENARIO(trapped) {
  trap<<<1, 1>>>();
  print_statuses();
}

SCENARIO(deep_stack) {
  int *result;
  OK(hipHostMalloc(&result, 4, 0));
  OK(hipDeviceSetLimit(0, 100000));
  recurse<<<1, 1>>>(result, 500);
  OK(hipDeviceSynchronize());
  EXPECT(*result == 500 * 501 / 2);
}

SCENARIO(forever) {
  int *flag;
  OK(hipMalloc(&flag, 4));
  printf("%d\n", getpid());
  fflush(stdout);
  spin<<<1, 1>>>(flag);
  print_statuses();
}

static void *raise_flag(void *flag) {
  usleep(200000);
  *(volatile int *)flag = 1;
  return 0;
}

SCENARIO(signalled_by_host) {
  int *flag;
  pthread_t thread;
  OK(hipHostMalloc(&flag, 4, 0));
  *flag = 0;
  OK(pthread_create(&thread, 0, raise_flag, flag));
  spin<<<1, 1>>>(flag);
  OK(hipDeviceSynchronize());
}
