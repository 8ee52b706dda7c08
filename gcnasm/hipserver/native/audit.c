/* Makes the dynamic linker load gcnasm's HIP library wherever a program asks for AMD's. See rtld-audit(7).
 *
 * LD_AUDIT wins over RUNPATH, RPATH and a dlopen by path, which LD_PRELOAD and LD_LIBRARY_PATH do not. This file uses no
 * C library, because every program under `gcnasm exec` would then load a second copy of one.
 */

#include <stddef.h>
#include <stdint.h>

#define LA_SER_ORIG 0x01 /* the name as it was asked for, before any search */
#define OLDEST '5'
#define NEWEST '7'

static char path[4096]; /* the folder, then "/libamdhip64.so.", then the version once that is chosen */
static size_t version_at;

/* What follows a prefix in some text, or NULL if the text does not begin with it. */
static const char *after(const char *text, const char *prefix) {
  for (; *prefix; text++, prefix++)
    if (*text != *prefix) return NULL;
  return text;
}

static void append(const char *text) {
  while (*text && version_at < sizeof path - 2) path[version_at++] = *text++;
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void find_folder(int argc, char **argv, char **environment) {
  for (; *environment; environment++) {
    const char *folder = after(*environment, "GCNASM_HIP_LIBRARIES=");
    if (folder) {
      append(folder);
      append("/libamdhip64.so.");
      return;
    }
  }
}

/* What follows ".so" in a name of HIP's library, or NULL for any other. A wheel may put "-HASH" before the ".so". */
static const char *version_suffix(const char *name) {
  for (const char *next = name; *next; next++)
    if (*next == '/') name = next + 1;
  const char *rest = after(name, "libamdhip64");
  if (!rest) return NULL;
  if (*rest == '-')
    while (*rest && *rest != '.') rest++;
  return after(rest, ".so");
}

static char nearest_version(const char *suffix) {
  int has_one_digit = suffix[0] == '.' && suffix[1] && (suffix[2] == '\0' || suffix[2] == '.');
  if (!has_one_digit || suffix[1] > NEWEST) return NEWEST;
  return suffix[1] < OLDEST ? OLDEST : suffix[1];
}

#pragma GCC visibility push(default)

unsigned la_version(unsigned version) { return 1; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
  const char *suffix = version_suffix(name);
  if (flag != LA_SER_ORIG || !suffix || !version_at) return (char *)name;
  /* The first name chooses for the whole process, so that all of it sees one device. */
  if (!path[version_at]) path[version_at] = nearest_version(suffix);
  return path;
}
