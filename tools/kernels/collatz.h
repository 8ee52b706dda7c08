// A branchy integer job, for the GPU and for the CPU: a checksum of the Collatz path from a number.
static inline unsigned collatz(unsigned n) {
  unsigned sum = 0;
  for (unsigned steps = 0; n > 1 && steps < 1000; steps++) {
    if (n & 1) {
      n = 3 * n + 1;
      if (n % 5 == 0) sum ^= n >> 3;
    } else {
      n /= 2;
      sum += steps;
    }
  }
  return sum;
}

#ifdef __AMDGCN__
__kernel void paths(__global unsigned *out) { out[GROUP * 256 + LANE] = collatz(GROUP * 256 + LANE); }
#else
void paths(unsigned *out, unsigned count) {
  for (unsigned n = 0; n < count; n++) out[n] = collatz(n);
}
#endif
