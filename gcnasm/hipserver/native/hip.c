/* gcnasm's libamdhip64.so, for x86-64. Nearly every function hands its raw arguments to the server.
 *
 * What is kept here belongs to one thread (the last error and the configuration of a <<<>>>), runs the program's own
 * code (callbacks), or is called thousands of times before main (registration). library.py writes generated.h.
 */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "connection.h"
#include "generated.h"

#define EXPORTED __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef uint64_t word;

/* ---- The last error ---- */

static __thread int last_status; /* of the thread's last call */
static __thread int last_error;  /* the last status that was an error */

static int finish(int status) {
  last_status = status;
  if (status != hipSuccess && status != hipErrorNotReady) last_error = status;
  return status;
}

/* Before HIP 7, a call that succeeds clears the error. See "HIP API 7.0 changes" in HIP's manual. */
EXPORTED int hipPeekAtLastError(void) { return hip_major >= 7 ? last_error : last_status; }

EXPORTED int hipGetLastError(void) {
  int error = hipPeekAtLastError();
  last_status = last_error = hipSuccess;
  return error;
}

EXPORTED int hipExtGetLastError(void) {
  int status = last_status;
  last_status = hipSuccess;
  return status;
}

struct status_text {
  int status;
  const char *name, *description;
};
#define STATUS_TEXT(name, description) {name, #name, description},
static const struct status_text status_texts[] = {STATUSES(STATUS_TEXT)};

static const struct status_text *text_of(int status) {
  for (size_t index = 0; index < COUNT(status_texts); index++)
    if (status_texts[index].status == status) return &status_texts[index];
  return text_of(hipErrorUnknown);
}

EXPORTED const char *hipGetErrorName(int status) { return text_of(status)->name; }

EXPORTED const char *hipGetErrorString(int status) { return text_of(status)->description; }

static int give_text(int status, const char *text, const char **result) {
  if (!result) return hipErrorInvalidValue;
  *result = text;
  return text_of(status)->status == status ? hipSuccess : hipErrorInvalidValue;
}

EXPORTED int hipDrvGetErrorName(int status, const char **name) { return give_text(status, hipGetErrorName(status), name); }

EXPORTED int hipDrvGetErrorString(int status, const char **text) {
  return give_text(status, hipGetErrorString(status), text);
}

/* ---- The configuration of a <<<>>>, which nests if an argument is computed by a function with a launch of its own ---- */

typedef struct {
  uint32_t x, y, z;
} dim3;

static __thread struct configuration {
  dim3 grid, block;
  size_t dynamic_lds;
  void *stream, *site;
} configurations[32];
static __thread unsigned depth;
static __thread void *launch_site; /* of the configuration that was popped last, until the launch that follows */

static int push(struct configuration configuration) {
  if (depth == COUNT(configurations)) return finish(hipErrorInvalidConfiguration);
  configurations[depth++] = configuration;
  return finish(hipSuccess);
}

EXPORTED int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t dynamic_lds, void *stream) {
  return push((struct configuration){grid, block, dynamic_lds, stream, __builtin_return_address(0)});
}

EXPORTED int __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *dynamic_lds, void **stream) {
  struct configuration popped = depth ? configurations[--depth] : (struct configuration){0};
  *grid = popped.grid;
  *block = popped.block;
  *dynamic_lds = popped.dynamic_lds;
  *stream = popped.stream;
  launch_site = popped.site;
  return finish(popped.site ? hipSuccess : hipErrorMissingConfiguration);
}

/* ---- Functions that the server runs ---- */

static word forward(word function, const word words[WORDS]) {
  void *site = launch_site;
  launch_site = NULL;
  return call_server(function, words, site);
}

/* The first six words are the argument registers, and the rest are the top of the caller's stack. */
#define FORWARDED(name)                                                                                                \
  EXPORTED int name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l,    \
                    word m, word n) {                                                                                  \
    return finish(forward(NUMBER_##name, (word[WORDS]){a, b, c, d, e, f, g, h, i, j, k, l, m, n}));                    \
  }
FUNCTIONS(FORWARDED)

EXPORTED const char *hipKernelNameRef(word function) {
  return (const char *)forward(NUMBER_hipKernelNameRef, (word[WORDS]){function});
}

EXPORTED const char *hipKernelNameRefByPtr(word host_function) {
  return (const char *)forward(NUMBER_hipKernelNameRefByPtr, (word[WORDS]){host_function});
}

/* ---- The calls that clang makes of a <<<>>> with -fno-hip-new-launch-api ---- */

static __thread char argument_buffer[4096];
static __thread size_t argument_bytes;

EXPORTED int hipConfigureCall(dim3 grid, dim3 block, size_t dynamic_lds, void *stream) {
  return push((struct configuration){grid, block, dynamic_lds, stream, __builtin_return_address(0)});
}

EXPORTED int hipSetupArgument(const void *value, size_t size, size_t offset) {
  if (offset > sizeof argument_buffer || size > sizeof argument_buffer - offset) return finish(hipErrorInvalidValue);
  memcpy(argument_buffer + offset, value, size);
  if (argument_bytes < offset + size) argument_bytes = offset + size;
  return finish(hipSuccess);
}

EXPORTED int hipLaunchByPtr(word stub) {
  struct configuration popped;
  size_t size = argument_bytes;
  argument_bytes = 0;
  if (__hipPopCallConfiguration(&popped.grid, &popped.block, &popped.dynamic_lds, &popped.stream)) return last_status;
  word extra[] = {1, (word)argument_buffer, 2, (word)&size, 3};
  return finish(forward(NUMBER_hipLaunchByPtr, (word[WORDS]){stub, (word)&popped, (word)extra}));
}

/* ---- Callbacks. All of a stream's earlier work is done, so they run at once ---- */

static int check_callback(word function, word stream, void *callback) {
  return finish(forward(function, (word[WORDS]){stream, (word)callback}));
}

EXPORTED int hipStreamAddCallback(word stream, void (*callback)(word, int, void *), void *data, unsigned flags) {
  int status = flags ? finish(hipErrorInvalidValue) : check_callback(NUMBER_hipStreamAddCallback, stream, callback);
  if (status == hipSuccess) callback(stream, hipSuccess, data);
  return status;
}

EXPORTED int hipLaunchHostFunc(word stream, void (*callback)(void *), void *data) {
  int status = check_callback(NUMBER_hipLaunchHostFunc, stream, callback);
  if (status == hipSuccess) callback(data);
  return status;
}

#define ALIAS(name, original) EXPORTED extern __typeof__(original) name __attribute__((alias(#original)));
ALIAS(hipStreamAddCallback_spt, hipStreamAddCallback)
ALIAS(hipLaunchHostFunc_spt, hipLaunchHostFunc)

/* ---- Registration. A fat binary's handle is the address of its wrapper ---- */

EXPORTED const void *__hipRegisterFatBinary(const void *wrapper) {
  log_registration((struct registration){FAT_BINARY, wrapper});
  return wrapper;
}

EXPORTED void __hipUnregisterFatBinary(const void *wrapper) {
  log_registration((struct registration){UNREGISTERED, wrapper});
}

EXPORTED void __hipRegisterFunction(const void *wrapper, const void *stub, const char *unused, const char *name) {
  log_registration((struct registration){KERNEL, wrapper, stub, name});
}

EXPORTED void __hipRegisterVar(const void *wrapper, const void *shadow, const char *name) {
  log_registration((struct registration){VARIABLE, wrapper, shadow, name});
}

ALIAS(__hipRegisterSurface, __hipRegisterVar)
ALIAS(__hipRegisterTexture, __hipRegisterVar)

/* ---- The rest ---- */

enum { SYMBOL_FOUND, SYMBOL_NOT_FOUND };

EXPORTED int hipGetProcAddress(const char *name, void **address, int version, word flags, int *outcome) {
  if (!name || !address) return finish(hipErrorInvalidValue);
  if (version >= 600 && !strcmp(name, "hipGetDeviceProperties")) name = "hipGetDevicePropertiesR0600";
  if (version >= 600 && !strcmp(name, "hipChooseDevice")) name = "hipChooseDeviceR0600";
  Dl_info library;
  dladdr(status_texts, &library);
  *address = dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  if (outcome) *outcome = *address ? SYMBOL_FOUND : SYMBOL_NOT_FOUND;
  return finish(*address ? hipSuccess : hipErrorInvalidValue);
}

EXPORTED int hipGetDriverEntryPoint(const char *name, void **address, word flags, int *outcome) {
  return hipGetProcAddress(name, address, 100 * hip_major, flags, outcome);
}

ALIAS(hipGetProcAddress_spt, hipGetProcAddress)
ALIAS(hipGetDriverEntryPoint_spt, hipGetDriverEntryPoint)

struct channel_format {
  int x, y, z, w, kind;
};

EXPORTED struct channel_format hipCreateChannelDesc(int x, int y, int z, int w, int kind) {
  return (struct channel_format){x, y, z, w, kind};
}

EXPORTED int hipGetStreamDeviceId(word stream) { return 0; }

/* Profilers ask for these names, and no profiler sees this library's calls. */
EXPORTED const char *hipApiName(unsigned number) { return "unknown"; }
ALIAS(hipGetCmdName, hipApiName)

/* Host code from older compilers takes its conversions of _Float16 from HIP's library. */
union half {
  _Float16 value;
  uint16_t bits;
};

#define BY_THE_PROCESSOR __attribute__((target("f16c")))

EXPORTED BY_THE_PROCESSOR float __gnu_h2f_ieee(uint16_t bits) { return (union half){.bits = bits}.value; }

EXPORTED BY_THE_PROCESSOR uint16_t __gnu_f2h_ieee(float value) { return (union half){.value = value}.bits; }
