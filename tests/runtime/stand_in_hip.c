// A stand-in for libamdhip64, with made-up GPUs: one gfx906, unless STAND_IN_GPU names another processor. It checks its
// arguments as ROCm's runtime does, counts what is allocated, and keeps the last code object and kernarg bytes.
// Its only "kernel" adds 1 to the first byte that the first argument points to.
#include <elf.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_IMAGE = 200, NOT_FOUND = 500 };
enum { LOADED_AT = 256 };
int gpus = 1, live, calls_until_failure = -1, failure = OUT_OF_MEMORY;
int current_gpu, launch_gpu;
const char *image;
size_t image_size;
static struct { char *start; size_t size; int gpu; } buffers[1024];
static int buffer_count;
unsigned launch_shape[7];
unsigned char kernarg[4096];
size_t kernarg_size;

#define MAY_FAIL if (calls_until_failure-- == 0) return failure
static int make(void **handle, size_t size) { MAY_FAIL; live++; *handle = aligned_alloc(256, (size + 255) / 256 * 256); return SUCCESS; }
static int release(void *handle) { live--; free(handle); return SUCCESS; }

int hipGetDeviceCount(int *count) { *count = gpus; return gpus ? SUCCESS : NO_DEVICE; }
int hipGetDevice(int *index) { *index = current_gpu; return SUCCESS; }
int hipSetDevice(int index) { if (index >= gpus) return INVALID_VALUE; current_gpu = index; return SUCCESS; }
int hipGetDevicePropertiesR0600(char *properties, int index) {
  // The offsets of hipDeviceProp_tR0600's fields.
  strcpy(properties, "Stand-in");
  *(size_t *)(properties + 296) = 65536;                                     // sharedMemPerBlock
  *(int *)(properties + 320) = 1024;                                         // maxThreadsPerBlock
  memcpy(properties + 336, (int[]){2147483647, 65536, 65536}, 12);           // maxGridSize
  *(int *)(properties + 388) = 56;                                           // multiProcessorCount
  strcpy(properties + 1160, getenv("STAND_IN_GPU") ?: "gfx906:sramecc+:xnack-");  // gcnArchName
  return SUCCESS;
}
int hipMalloc(void **pointer, size_t size) {
  int status = make(pointer, size);
  if (status == SUCCESS && buffer_count < 1024) {
    buffers[buffer_count].start = *pointer;
    buffers[buffer_count].size = size;
    buffers[buffer_count++].gpu = current_gpu;
  }
  return status;
}
int hipPointerGetAttributes(int *attributes, char *pointer) {
  // hipPointerAttribute_t begins with the memory's type (0 is unregistered, and 2 a device's) and the device.
  memset(attributes, 0, 32);
  attributes[1] = -2;
  for (int i = 0; i < buffer_count; i++)
    if (pointer >= buffers[i].start && pointer < buffers[i].start + buffers[i].size) {
      attributes[0] = 2;
      attributes[1] = buffers[i].gpu;
    }
  return SUCCESS;
}
int hipFree(void *pointer) { return release(pointer); }
int hipMemcpy(void *to, const void *from, size_t size, int way) { MAY_FAIL; memcpy(to, from, size); return SUCCESS; }
int hipModuleLoadData(void **module, const char *data) {
  if (memcmp(data, ELFMAG, SELFMAG)) return INVALID_IMAGE;
  // HIP is not told the size. It takes the file to end with its last section, or with the section headers.
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)data;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(data + header->e_shoff);
  image = data;
  image_size = header->e_shoff + header->e_shnum * sizeof *sections;
  for (int i = 0; i < header->e_shnum; i++)
    if (sections[i].sh_type != SHT_NOBITS && sections[i].sh_offset + sections[i].sh_size > image_size)
      image_size = sections[i].sh_offset + sections[i].sh_size;

  // A module is a pointer to the file, then at LOADED_AT its segments, each at its address.
  const Elf64_Phdr *segments = (const Elf64_Phdr *)(data + header->e_phoff);
  size_t end = 0;
  for (int i = 0; i < header->e_phnum; i++)
    if (segments[i].p_type == PT_LOAD) end = segments[i].p_vaddr + segments[i].p_memsz;
  int status = make(module, LOADED_AT + end);
  if (status != SUCCESS) return status;
  *(const char **)*module = data;
  char *loaded = memset((char *)*module + LOADED_AT, 0, end);
  for (int i = 0; i < header->e_phnum; i++)
    if (segments[i].p_type == PT_LOAD) memcpy(loaded + segments[i].p_vaddr, data + segments[i].p_offset, segments[i].p_filesz);
  return SUCCESS;
}
// It finds the symbols that are objects and are not local, apart from kernel descriptors.
int hipModuleGetGlobal(void **pointer, size_t *size, void *module, const char *name) {
  const char *data = *(const char **)module;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)data;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(data + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    if (table->sh_type != SHT_SYMTAB) continue;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(data + table->sh_offset);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbols; symbol++) {
      if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT) continue;
      if (strcmp(data + sections[table->sh_link].sh_offset + symbol->st_name, name) || strstr(name, ".kd")) continue;
      *pointer = (char *)module + LOADED_AT + symbol->st_value;
      *size = symbol->st_size;
      return SUCCESS;
    }
  }
  return NOT_FOUND;
}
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
  launch_gpu = current_gpu;
  memcpy(launch_shape, (unsigned[]){gx, gy, gz, bx, by, bz, lds}, sizeof launch_shape);
  memcpy(kernarg, extra[1], kernarg_size = *(size_t *)extra[3]);
  ++**(unsigned char **)kernarg;
  return SUCCESS;
}
