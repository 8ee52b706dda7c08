/* A harness for a kernel in a code object, as people write for assembly. It has no device code of its own.
 * kernel.co has `fill`, which writes i + offset to the first n elements of x, and the variable `offset`. */

#include "hip.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static hipModule_t module;
static hipFunction_t kernel;
static void *buffer;
static int host[1024];

static void load() {
  OK(hipModuleLoad(&module, "kernel.co"));
  OK(hipModuleGetFunction(&kernel, module, "fill"));
  OK(hipMalloc(&buffer, 1024)); // line: allocation
}

static void expect_filled(int count, int offset) {
  OK(hipMemcpy(host, buffer, 1024, hipMemcpyDeviceToHost));
  for (int i = 0; i < 256; i++) EXPECT(host[i] == (i < count ? i + offset : 0));
}

static void print_status(int status) { puts(hipGetErrorName(status)); }

SCENARIO(module_launches) {
  load();
  int n = 100, five = 5;
  void *parameters[] = {&buffer, &n};
  OK(hipModuleLaunchKernel(kernel, 2, 1, 1, 64, 1, 1, 0, 0, parameters, 0));
  expect_filled(100, 0);

  void *offset;
  size_t size;
  OK(hipModuleGetGlobal(&offset, &size, module, "offset"));
  EXPECT(size == 4);
  OK(hipMemcpy(offset, &five, 4, hipMemcpyHostToDevice));
  n = 256;
  hipEvent_t start, stop;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipExtModuleLaunchKernel(kernel, 150, 1, 1, 64, 1, 1, 0, 0, parameters, 0, start, stop, 0));
  expect_filled(150, 5);
  float milliseconds;
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds > 0);

  struct { void *x; int n, padding; } arguments = {buffer, 10, 0x5a5a5a5a};
  OK(hipMemset(buffer, 0, 1024));
  OK(launch(kernel, &arguments, sizeof arguments));
  expect_filled(10, 5);
  OK(hipModuleUnload(module));
  puts("PASSED");
}

/* The image ends just before a page that is not there, so a read past its end would fail. */
SCENARIO(load_data) {
  FILE *file = fopen(words[0], "rb");
  static char bytes[1 << 16];
  size_t size = fread(bytes, 1, sizeof bytes, file);
  char *pages = (char *)mmap(0, 2 * sizeof bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(pages + sizeof bytes, sizeof bytes);
  char *image = (char *)memcpy(pages + sizeof bytes - size, bytes, size);
  int status = hipModuleLoadData(&module, image);
  print_status(status);
  if (status) return;
  memset(image, 0, size);
  OK(hipModuleGetFunction(&kernel, module, "fill"));
  OK(hipMalloc(&buffer, 1024));
  struct { void *x; int n; } arguments = {buffer, 64};
  OK(launch(kernel, &arguments, sizeof arguments));
  expect_filled(64, 0);
}

SCENARIO(load_files) {
  char name[64];
  OK(hipDeviceGetName(name, sizeof name, 0));
  for (char **file = words; *file; file++) print_status(hipModuleLoad(&module, *file));
}

SCENARIO(find_kernel) {
  load();
  print_status(hipModuleGetFunction(&kernel, module, words[0]));
}

SCENARIO(short_buffer) {
  load();
  struct { void *x; int n; } arguments = {buffer, 64};
  OK(launch(kernel, &arguments, 8));
  expect_filled(64, 0); /* HIP does not look at the size */
}

SCENARIO(long_buffer) {
  load();
  struct { void *x; size_t n; float scale; } arguments = {buffer, 64, 2.5};
  OK(launch(kernel, &arguments, sizeof arguments));
}

SCENARIO(values_for_pointers) {
  load();
  void *parameters[] = {buffer, (void *)64};
  print_status(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, 0, parameters, 0));
}

SCENARIO(double_free) {
  load();
  OK(hipFree(buffer));           // line: first free
  print_status(hipFree(buffer)); // line: second free
  print_status(hipFree(host));
}

SCENARIO(repeated_mistake) {
  load();
  for (int i = 0; i < 1000; i++) {
    EXPECT(hipMemcpy((char *)buffer + i + 1, host, 1024, hipMemcpyHostToDevice) == 1);
    EXPECT(hipStreamBeginCapture(0, 0) == 801);
  }
  EXPECT(hipStreamBeginCapture(0, 0) == 801);
  expect_filled(0, 0);
}

SCENARIO(copies) {
  enum { SIZE = 3 << 20 };
  unsigned char *from = (unsigned char *)malloc(SIZE), *to = (unsigned char *)malloc(SIZE), *first, *second;
  for (int i = 0; i < SIZE; i++) from[i] = i % 251;
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(hipMalloc(&first, SIZE));
  OK(hipMallocAsync(&second, SIZE, stream));
  OK(hipMemcpy(first, from, SIZE, hipMemcpyDefault));
  OK(hipMemcpyAsync(second, first, SIZE, hipMemcpyDeviceToDevice, stream));
  OK(hipMemsetD16(second + 2, 0x0201, 300000));
  OK(hipMemcpy(to, second, SIZE, hipMemcpyDeviceToHost));
  for (int i = 0; i < SIZE; i++) EXPECT(to[i] == (i >= 2 && i < 600002 ? 1 + i % 2 : from[i]));
  OK(hipFreeAsync(second, stream));

  size_t pitch;
  OK(hipMallocPitch(&second, &pitch, 300, 7));
  EXPECT(pitch == 512);
  OK(hipMemcpy2D(second, pitch, from, 1000, 300, 7, hipMemcpyHostToDevice));
  OK(hipMemcpy2D(to, 300, second, pitch, 300, 7, hipMemcpyDeviceToHost));
  for (int i = 0; i < 2100; i++) EXPECT(to[i] == from[i / 300 * 1000 + i % 300]);

  hipPitchedPtr cube;
  OK(hipMalloc3D(&cube, {10, 4, 3}));
  OK(hipMemset3DAsync(cube, 9, {10, 4, 3}, stream));
  hipMemcpy3DParms in = {0, {0, 0, 0}, {from, 5, 5, 2}, 0, {3, 1, 1}, cube, {5, 2, 2}, hipMemcpyHostToDevice};
  hipMemcpy3DParms out = {0, {0, 0, 0}, cube, 0, {0, 0, 0}, {to, 10, 10, 4}, {10, 4, 3}, hipMemcpyDeviceToHost};
  OK(hipMemcpy3D(&in));
  OK(hipMemcpy3D(&out));
  for (int i = 0; i < 120; i++) {
    int x = i % 10 - 3, y = i / 10 % 4 - 1, z = i / 40 - 1;
    bool was_copied = x >= 0 && x < 5 && y >= 0 && y < 2 && z >= 0;
    EXPECT(to[i] == (was_copied ? from[(z * 2 + y) * 5 + x] : 9));
  }
}

SCENARIO(many_buffers) {
  enum { COUNT = 5000 };
  static int *managed[COUNT];
  load();
  for (int i = 0; i < COUNT; i++) OK(hipMallocManaged(&managed[i], 256, 1));
  struct { void *x; int n; } arguments = {managed[COUNT - 2], 64};
  OK(launch(kernel, &arguments, sizeof arguments));
  EXPECT(managed[COUNT - 2][63] == 63 && managed[COUNT - 1][1] == 0);
  EXPECT(hipMemset(managed[COUNT - 2] + 1, 0, 256) == 1);
  for (int i = 0; i < COUNT; i++) OK(hipFree(managed[i]));
  EXPECT(hipFree(managed[COUNT - 2]) == 1);
}

static void *last_error_of_thread(void *) { return (void *)(size_t)hipGetLastError(); }

/* Prints what differs between the versions of HIP. */
SCENARIO(version) {
  int version;
  void *other_threads;
  pthread_t thread;
  hipPointerAttribute_t attributes;
  load();
  OK(hipRuntimeGetVersion(&version));
  EXPECT(hipSetDevice(1) == 101);
  OK(pthread_create(&thread, 0, last_error_of_thread, 0) || pthread_join(thread, &other_threads) || other_threads);
  EXPECT(hipPeekAtLastError() == 101);
  OK(hipPointerGetAttributes(&attributes, buffer));
  printf("version %d, last error %d, device memory %d", version / 10000000, hipGetLastError(), attributes.type);
  printf(", host pointer %d\n", hipPointerGetAttributes(&attributes, host));

  void *function;
  OK(hipGetProcAddress("hipGetDevice", &function, version, 0, 0));
  EXPECT(function == (void *)hipGetDevice);
  EXPECT(dlsym(dlopen("/nowhere/libamdhip64.so", RTLD_NOW), "hipGetDevice") == function);
}

static void count_call(void *count) { ++*(int *)count; }

SCENARIO(streams) {
  hipStream_t stream;
  hipEvent_t start, stop;
  float milliseconds;
  int calls = 0;
  OK(hipStreamCreate(&stream) || hipEventCreate(&start) || hipEventCreate(&stop));
  OK(hipEventRecord(start, stream));
  EXPECT(hipEventElapsedTime(&milliseconds, start, stop) == 400);
  usleep(20000);
  OK(hipLaunchHostFunc(stream, count_call, &calls));
  OK(hipEventRecord(stop, stream) || hipStreamWaitEvent(0, stop, 0) || hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds >= 20 && calls == 1);

  size_t before, during, after, total;
  OK(hipMemGetInfo(&before, &total) || hipMalloc(&buffer, 4096) || hipMemGetInfo(&during, &total));
  OK(hipDeviceReset() || hipMemGetInfo(&after, &total));
  EXPECT(during == before - 4096 && after == before);
  EXPECT(hipLaunchHostFunc(stream, count_call, &calls) == 709 && calls == 1);
}

SCENARIO(idle) {
  load();
  printf("%d\n", getpid());
  fflush(stdout);
  sleep(600);
}
