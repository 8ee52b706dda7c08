/* Times calls to HIP, and a bare round trip between two processes over the same kind of socket, in turns.
 * It prints each round's time of each in microseconds. hip_calls.py builds and runs it. */

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 9
#define REQUEST_BYTES 176
#define REPLY_BYTES 32
#define WORK_MICROSECONDS 1000
#define LARGE_BYTES (64 << 20)

int hipGetDevice(int *);
int hipGetDevicePropertiesR0600(void *, int);
int hipDeviceSynchronize(void);
int hipEventCreate(void **);
int hipEventRecord(void *, void *);
int hipMalloc(void **, size_t);
int hipFree(void *);
int hipMemcpy(void *, const void *, size_t, int);
int hipMemset(void *, int, size_t);
int hipModuleLoad(void **, const char *);
int hipModuleGetFunction(void **, void *, const char *);
int hipModuleLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

static int ends[2], number;
static char bytes[2048], *large;
static void *event, *buffer, *allocation, *module, *kernel;

static int round_trip(void) { return send(ends[0], bytes, REQUEST_BYTES, 0) < 0 || recv(ends[0], bytes, 64, 0) < 0; }
static int long_round_trip(void) { return send(ends[0], bytes, 1, 0) < 0 || recv(ends[0], bytes, 64, 0) < 0; }
static int get_device(void) { return hipGetDevice(&number); }
static int get_properties(void) { return hipGetDevicePropertiesR0600(bytes, 0); }
static int record(void) { return hipEventRecord(event, 0); }
static int allocate_and_free(void) { return hipMalloc(&allocation, 4096) || hipFree(allocation); }
static int copy_in(void) { return hipMemcpy(buffer, bytes, 256, 1); }
static int copy_out(void) { return hipMemcpy(bytes, buffer, 256, 2); }
static int fill(void) { return hipMemset(buffer, 0, 256); }
static int copy_large(void) { return hipMemcpy(buffer, large, LARGE_BYTES, 1); }

static int launch(void) {
  void *x = buffer, *y = buffer;
  float factor = 0;
  int count = 1;
  void *parameters[] = {&x, &y, &factor, &count};
  return hipModuleLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, 0, parameters, 0);
}

static struct {
  const char *name;
  int (*run)(void);
  int repeats, calls;
} cases[] = {
    {"round trip", round_trip, 2000, 1},
    {"long round trip", long_round_trip, 200, 1},
    {"hipDeviceSynchronize", hipDeviceSynchronize, 2000, 1},
    {"hipGetDevice", get_device, 2000, 1},
    {"hipGetDeviceProperties", get_properties, 2000, 1},
    {"hipEventRecord", record, 2000, 1},
    {"hipMalloc and hipFree, each", allocate_and_free, 1000, 2},
    {"hipMemcpy to the device, 256 bytes", copy_in, 2000, 1},
    {"hipMemcpy to the host, 256 bytes", copy_out, 2000, 1},
    {"hipMemset, 256 bytes", fill, 2000, 1},
    {"launch", launch, 200, 1},
    {"large copy", copy_large, 1, 1},
};

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
  socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
  if (fork() == 0) {
    close(ends[0]);
    for (ssize_t size; (size = recv(ends[1], bytes, sizeof bytes, 0)) > 0; send(ends[1], bytes, REPLY_BYTES, 0))
      if (size == 1) /* it works for about as long as a launch, while the other side's processor goes to sleep */
        for (double end = microseconds() + WORK_MICROSECONDS; microseconds() < end;) {}
    return 0;
  }
  large = malloc(LARGE_BYTES);
  for (int index = 0; index < LARGE_BYTES; index++) large[index] = index;
  if (hipEventCreate(&event) || hipMalloc(&buffer, LARGE_BYTES)) return 1;
  if (hipModuleLoad(&module, argv[1]) || hipModuleGetFunction(&kernel, module, "saxpy")) return 1;

  int count = sizeof cases / sizeof *cases;
  for (int round = 0; round < ROUNDS; round++)
    for (int index = 0; index < count; index++) {
      double start = microseconds();
      for (int repeat = 0; repeat < cases[index].repeats; repeat++)
        if (cases[index].run()) return 1;
      double each = (microseconds() - start) / (cases[index].repeats * cases[index].calls);
      printf("%s\t%f\n", cases[index].name, each);
    }
  return 0;
}
