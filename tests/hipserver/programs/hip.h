/* As much of HIP's interface as the test programs use, so that they build with no ROCm.
 * Signatures and numbers are those of hip_runtime_api.h. It serves both C++ and, with clang -x hip, device code. */

#pragma once
#include <stddef.h>
#include <stdint.h>

#if defined(__HIP__)
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __managed__ __attribute__((managed))
#define __launch_bounds__(most) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define LOCAL_ID __builtin_amdgcn_workitem_id_x()
#define GLOBAL_ID (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + LOCAL_ID)
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct dim3 {
  uint32_t x, y, z;
  dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};
struct hipExtent { size_t width, height, depth; };
struct hipPos { size_t x, y, z; };
struct hipPitchedPtr { void *ptr; size_t pitch, xsize, ysize; };
struct hipMemcpy3DParms {
  void *srcArray; hipPos srcPos; hipPitchedPtr srcPtr;
  void *dstArray; hipPos dstPos; hipPitchedPtr dstPtr;
  hipExtent extent; int kind;
};
struct hipPointerAttribute_t { int type, device; void *devicePointer, *hostPointer; int isManaged; unsigned flags; };
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;
enum { hipMemcpyHostToHost, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice, hipMemcpyDefault };

/* HIP 5 exports this one only with C++ linkage. */
int hipExtModuleLaunchKernel(hipFunction_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, size_t,
                             hipStream_t, void **, void **, hipEvent_t, hipEvent_t, uint32_t);

extern "C" {
int __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);
int hipConfigureCall(dim3, dim3, size_t = 0, hipStream_t = 0);
int hipSetupArgument(const void *, size_t, size_t);
int hipLaunchByPtr(const void *);
int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t);
int hipLaunchCooperativeKernel(const void *, dim3, dim3, void **, unsigned, hipStream_t);
int hipOccupancyMaxActiveBlocksPerMultiprocessor(int *, const void *, int, size_t);
int hipOccupancyMaxPotentialBlockSize(int *, int *, const void *, size_t, int);
int hipGetLastError(void);
int hipPeekAtLastError(void);
const char *hipGetErrorName(int);
const char *hipGetErrorString(int);
int hipRuntimeGetVersion(int *);
int hipGetProcAddress(const char *, void **, int, uint64_t, int *);
int hipGetDevice(int *);
int hipSetDevice(int);
int hipDeviceGetAttribute(int *, int, int);
int hipDeviceGetName(char *, int, int);
int hipGetDeviceProperties(void *, int);
int hipDeviceSynchronize(void);
int hipDeviceReset(void);
int hipDeviceSetLimit(int, size_t);
int hipMemGetInfo(size_t *, size_t *);
int hipMalloc(void *, size_t);
int hipMallocAsync(void *, size_t, hipStream_t);
int hipMallocPitch(void *, size_t *, size_t, size_t);
int hipMalloc3D(hipPitchedPtr *, hipExtent);
int hipMallocManaged(void *, size_t, unsigned);
int hipHostMalloc(void *, size_t, unsigned);
int hipHostRegister(void *, size_t, unsigned);
int hipHostUnregister(void *);
int hipHostGetDevicePointer(void *, void *, unsigned);
int hipPointerGetAttributes(hipPointerAttribute_t *, const void *);
int hipFree(void *);
int hipFreeAsync(void *, hipStream_t);
int hipHostFree(void *);
int hipMemcpy(void *, const void *, size_t, int);
int hipMemcpyAsync(void *, const void *, size_t, int, hipStream_t);
int hipMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int);
int hipMemcpy3D(const hipMemcpy3DParms *);
int hipMemcpyToSymbol(const void *, const void *, size_t, size_t, int);
int hipMemcpyFromSymbol(void *, const void *, size_t, size_t, int);
int hipGetSymbolAddress(void *, const void *);
int hipMemset(void *, int, size_t);
int hipMemsetAsync(void *, int, size_t, hipStream_t);
int hipMemsetD16(void *, unsigned short, size_t);
int hipMemset3DAsync(hipPitchedPtr, int, hipExtent, hipStream_t);
int hipModuleLoad(hipModule_t *, const char *);
int hipModuleLoadData(hipModule_t *, const void *);
int hipModuleUnload(hipModule_t);
int hipModuleGetFunction(hipFunction_t *, hipModule_t, const char *);
int hipModuleGetGlobal(void *, size_t *, hipModule_t, const char *);
int hipModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          hipStream_t, void **, void **);
int hipStreamCreate(hipStream_t *);
int hipStreamDestroy(hipStream_t);
int hipStreamSynchronize(hipStream_t);
int hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned);
int hipStreamBeginCapture(hipStream_t, int);
int hipLaunchHostFunc(hipStream_t, void (*)(void *), void *);
int hipEventCreate(hipEvent_t *);
int hipEventRecord(hipEvent_t, hipStream_t);
int hipEventSynchronize(hipEvent_t);
int hipEventElapsedTime(float *, hipEvent_t, hipEvent_t);
}

#define EXPECT(condition)                                                       \
  do {                                                                          \
    if (!(condition)) {                                                         \
      printf("%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);          \
      exit(99);                                                                 \
    }                                                                           \
  } while (0)
#define OK(call) EXPECT((call) == 0)

/* A program runs the scenario that its first argument names. */
struct Scenario {
  const char *name;
  void (*run)(void);
  Scenario *next;
  static Scenario *first;
  Scenario(const char *name, void (*run)(void)) : name(name), run(run), next(first) { first = this; }
};
#define SCENARIO(name)                                \
  static void name(void);                             \
  static Scenario scenario_##name(#name, name);       \
  static void name(void)

#if !defined(__HIP_DEVICE_COMPILE__)
Scenario *Scenario::first;
#endif
static char **words; /* the program's arguments after the scenario's name */

int main(int argc, char **argv) {
  words = argv + 2;
  for (Scenario *scenario = Scenario::first; scenario; scenario = scenario->next)
    if (!strcmp(scenario->name, argv[1])) {
      scenario->run();
      return 0;
    }
  return 98;
}

static inline int launch(hipFunction_t kernel, void *arguments, size_t size) {
  void *extra[] = {(void *)1, arguments, (void *)2, &size, (void *)3};
  return hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, 0, 0, extra);
}
