/* The connection to the server. client.py is its other end, and has the same layouts. */

#include <stdint.h>

#define WORDS 14 /* the most 64-bit words of arguments that a served function has */

/* Something that the compiler's start-up code has registered. The server reads the log of these when it needs one. */
struct registration {
  enum { FAT_BINARY, KERNEL, VARIABLE, UNREGISTERED } kind;
  const void *fat_binary;
  const void *host_address; /* by which the program names a kernel or a variable */
  const char *name;
};

extern const int hip_major;

void log_registration(struct registration entry);

/* Has the server run a function, and gives its result. `launch_site` is where a <<<>>> is written, if this is one. */
uint64_t call_server(uint64_t function, const uint64_t words[WORDS], void *launch_site);
