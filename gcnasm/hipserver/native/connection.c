/* Sends each call to the server, and carries out the server's orders until it gives a result.
 *
 * A process has one connection, and its threads take turns. It hands the server its own /proc/self/mem, through which
 * the server reads arguments and writes results. So nothing here knows what a function's arguments mean.
 */

#define _GNU_SOURCE
#include "connection.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "generated.h"

#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif

#define FRAMES 5
#define TEXT_BYTES 16384

struct request {
  uint64_t function;
  const struct registration *log;
  uint64_t log_length;
  void *frames[FRAMES]; /* return addresses, the innermost first */
  uint64_t words[WORDS];
};

enum order_kind { RETURN, MAP, UNMAP, PRINT, KEEP_TEXT };

struct order {
  uint64_t kind;
  uint64_t value; /* the result, an address, or the number of a stream */
  uint64_t size;
  uint64_t offset;
  char text[TEXT_BYTES];
};

union one_descriptor {
  struct cmsghdr header;
  char space[CMSG_SPACE(sizeof(int))];
};

/* The lock checks for errors, so that a signal handler that calls exit() in the middle of a call does not hang. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static int server = -1;
static struct registration *log_entries;
static uint64_t log_length, log_capacity;

__attribute__((noreturn)) static void give_up(const char *reason) {
  fprintf(stderr, "error: %s cannot go on: %s\n", program_invocation_short_name, reason);
  if (ftrylockfile(stdout) == 0) fflush(stdout);
  _exit(1);
}

/* A child makes a connection of its own, and so has a device of its own. */
static void after_fork(void) {
  lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  if (server >= 0) close(server);
  server = -1;
}

/* What pthread_atfork calls. That itself is in a static part of glibc, with which this is not linked. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);

__attribute__((constructor)) static void watch_forks(void) { __register_atfork(NULL, NULL, after_fork, NULL); }

void log_registration(struct registration entry) {
  if (pthread_mutex_lock(&lock) != 0) return;
  if (log_length == log_capacity) {
    log_capacity = 2 * log_capacity + 1024;
    log_entries = realloc(log_entries, log_capacity * sizeof entry);
    if (!log_entries) give_up("it is out of memory");
  }
  log_entries[log_length++] = entry;
  pthread_mutex_unlock(&lock);
}

static void check_alive(ssize_t bytes) {
  if (bytes <= 0) give_up("`gcnasm exec`, which served its GPU, has ended");
}

/* Sends a message, with a file descriptor unless that is -1. */
static void send_message(void *data, size_t size, int descriptor) {
  struct iovec part = {data, size};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
  union one_descriptor control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
  if (descriptor >= 0) {
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
  }
  check_alive(TEMP_FAILURE_RETRY(sendmsg(server, &message, MSG_NOSIGNAL)));
}

/* Gives the file descriptor that came with the order, or -1. */
static int receive_order(struct order *order) {
  struct iovec part = {order, sizeof *order};
  union one_descriptor control;
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  check_alive(TEMP_FAILURE_RETRY(recvmsg(server, &message, MSG_CMSG_CLOEXEC)));
  int descriptor = -1;
  if (message.msg_controllen) memcpy(&descriptor, CMSG_DATA(&control.header), sizeof descriptor);
  return descriptor;
}

static void connect_to_server(void) {
  const char *folder_name = getenv("GCNASM_HIP_SERVER");
  if (!folder_name) give_up("it uses gcnasm's HIP library, so run it as `gcnasm exec -- PROGRAM`");
  int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
  if (memory < 0) give_up("it cannot open /proc/self/mem, through which gcnasm reads its memory");

  /* A socket's path has at most 107 bytes, so the folder is named by a descriptor. */
  int folder = open(folder_name, O_PATH | O_CLOEXEC);
  struct sockaddr_un address = {AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
  server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  check_alive(TEMP_FAILURE_RETRY(connect(server, (struct sockaddr *)&address, sizeof address)) == 0);
  uint64_t version = hip_major;
  send_message(&version, sizeof version, memory);
  close(folder);
  close(memory);
}

/* Maps part of a file at just the address that the server asks for, and gives 0 or an errno. */
static uint64_t map_shared(const struct order *order, int file) {
  void *wanted = (void *)order->value;
  void *mapped = mmap(wanted, order->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, file, order->offset);
  uint64_t error = mapped == MAP_FAILED ? errno : 0;
  close(file);
  if (error || mapped == wanted) return error;
  munmap(mapped, order->size); /* before Linux 4.17, the address is only a hint */
  return EEXIST;
}

/* Carries out an order other than RETURN, and gives the answer to it. */
static uint64_t carry_out(const struct order *order, int descriptor) {
  FILE *stream = order->value == STDERR_FILENO ? stderr : stdout;
  switch (order->kind) {
  case MAP:
    return map_shared(order, descriptor);
  case UNMAP:
    return munmap((void *)order->value, order->size);
  case PRINT:
    fwrite(order->text, 1, order->size, stream);
    return fflush(stream);
  default:
    return (uint64_t)strndup(order->text, order->size);
  }
}

uint64_t call_server(uint64_t function, const uint64_t words[WORDS], void *launch_site) {
  static struct order order; /* too large for a small stack, and used only under the lock */
  int saved_errno = errno;
  struct request request = {.function = function, .frames = {launch_site}};
  memcpy(request.words, words, sizeof request.words);
  if (!launch_site) {
    void *frames[FRAMES + 1] = {0};
    backtrace(frames, FRAMES + 1);
    memcpy(request.frames, frames + 1, sizeof request.frames);
  }

  if (pthread_mutex_lock(&lock) != 0) return hipErrorIllegalState;
  int cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  if (server < 0) connect_to_server();
  request.log = log_entries;
  request.log_length = log_length;
  send_message(&request, sizeof request, -1);
  for (int descriptor = receive_order(&order); order.kind != RETURN; descriptor = receive_order(&order)) {
    uint64_t answer = carry_out(&order, descriptor);
    send_message(&answer, sizeof answer, -1);
  }
  uint64_t result = order.value;
  pthread_mutex_unlock(&lock);
  pthread_setcancelstate(cancel_state, NULL);
  errno = saved_errno;
  return result;
}
