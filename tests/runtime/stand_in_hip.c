// A stand-in for libamdhip64, with one made-up gfx906. It checks its arguments as ROCm's runtime does, counts what is
// allocated, and keeps the last kernarg bytes. Its only "kernel" adds 1 to the first byte that the first argument points to.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_IMAGE = 200 };
int gpus = 1, live, calls_until_failure = -1, failure = OUT_OF_MEMORY;
unsigned launch_shape[7];
unsigned char kernarg[4096];
size_t kernarg_size;

#define MAY_FAIL if (calls_until_failure-- == 0) return failure
static int make(void **handle, size_t size) { MAY_FAIL; live++; *handle = aligned_alloc(256, (size + 255) / 256 * 256); return SUCCESS; }
static int release(void *handle) { live--; free(handle); return SUCCESS; }

int hipGetDeviceCount(int *count) { *count = gpus; return gpus ? SUCCESS : NO_DEVICE; }
int hipSetDevice(int index) { return index < gpus ? SUCCESS : INVALID_VALUE; }
int hipGetDevicePropertiesR0600(char *properties, int index) {
  // The offsets of hipDeviceProp_tR0600's fields.
  strcpy(properties, "Stand-in");
  *(size_t *)(properties + 296) = 65536;                                     // sharedMemPerBlock
  *(int *)(properties + 320) = 1024;                                         // maxThreadsPerBlock
  memcpy(properties + 336, (int[]){2147483647, 65536, 65536}, 12);           // maxGridSize
  *(int *)(properties + 388) = 56;                                           // multiProcessorCount
  strcpy(properties + 1160, "gfx906:sramecc+:xnack-");                       // gcnArchName
  return SUCCESS;
}
int hipMalloc(void **pointer, size_t size) { return make(pointer, size); }
int hipFree(void *pointer) { return release(pointer); }
int hipMemcpy(void *to, const void *from, size_t size, int way) { MAY_FAIL; memcpy(to, from, size); return SUCCESS; }
int hipModuleLoadData(void **module, const char *image) { return memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : make(module, 1); }
int hipModuleUnload(void *module) { return release(module); }
int hipModuleGetFunction(void **function, void *module, const char *name) { MAY_FAIL; *function = module; return SUCCESS; }
int hipEventCreate(void **event) { return make(event, 1); }
int hipEventDestroy(void *event) { return release(event); }
int hipEventRecord(void *event, void *stream) { MAY_FAIL; return SUCCESS; }
int hipEventQuery(void *event) { MAY_FAIL; return SUCCESS; }
int hipEventElapsedTime(float *milliseconds, void *start, void *end) { MAY_FAIL; *milliseconds = 250; return SUCCESS; }

int hipModuleLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned lds, void *stream, void **parameters, void **extra) {
  MAY_FAIL;
  if (parameters || !extra || extra[0] != (void *)1 || extra[2] != (void *)2 || extra[4] != (void *)3) return INVALID_VALUE;
  memcpy(launch_shape, (unsigned[]){gx, gy, gz, bx, by, bz, lds}, sizeof launch_shape);
  memcpy(kernarg, extra[1], kernarg_size = *(size_t *)extra[3]);
  ++**(unsigned char **)kernarg;
  return SUCCESS;
}
