// Kernels that between them make the compiler use most of what needs a wait or a nop.
typedef float float4 __attribute__((ext_vector_type(4)));
typedef half half2 __attribute__((ext_vector_type(2)));
typedef int int16 __attribute__((ext_vector_type(16)));
#define CDNA (__gfx908__ + 2 * __gfx90a__ + 3 * __gfx942__ + 4 * __gfx950__)
#define RDNA (__GFX10__ + 3 * __GFX11__ + 4 * __GFX12__)
#define VECTOR(type, n) type __attribute__((ext_vector_type(n)))

__kernel void reduce(__global const float *in, __global float *out, __global int *count) {
  __local float sums[4];
  float x = in[GROUP * 256 + LANE];
  x += __builtin_amdgcn_update_dpp(0.0f, x, 0x111, 15, 15, false);
  x += __builtin_amdgcn_update_dpp(0.0f, x, 0x112, 15, 15, true);
#if RDNA
  x += __builtin_amdgcn_update_dpp(x * 2, x, 0x161, 10, 15, false);
  x += __builtin_amdgcn_mov_dpp8(LANE, 0x123456);
  if (x > 1) x += __builtin_amdgcn_permlanex16(LANE, LANE * 3, 0x76543210, 0xfedcba98, false, false);
#else
  x += __builtin_amdgcn_update_dpp(x * 2, x, 0x142, 10, 15, false);
#endif
  x = __builtin_bit_cast(float, __builtin_amdgcn_readlane(__builtin_bit_cast(int, x), __builtin_amdgcn_readfirstlane(LANE) & 63));
  if (LANE % 64 == 0) sums[LANE / 64] = x;
  BARRIER();
  out[__atomic_fetch_add(count, 1, __ATOMIC_RELAXED)] = sums[LANE & 3] / x + __builtin_amdgcn_exp2f(x) * 3;
}

__kernel void wide(__global float4 *data, __global const int *index, __global half2 *halves, int n) {
  for (int i = LANE; i < n; i += 256) {
    float4 v = data[index[i]];
    data[i] = v;
    data[i + n] = v * v.x + __builtin_amdgcn_ds_bpermute(i * 4, n + i);
    half2 h = halves[i];
    halves[i] = (half2)(h.x / h.y, __builtin_sqrtf16(h.x)) + h;
  }
}

__attribute__((noinline)) int through(int *anywhere, int i) { return anywhere[i] += i; }

__kernel void pointers(__global int *data, int n) {
  __local int shared[256];
  int own[40];
  int16 held = *(__global int16 *)(data + 16 * LANE);
  for (int i = 0; i < 40; i++) own[i] = data[i * n];
  shared[255 - LANE] = n;
  BARRIER();
  int *chosen = n & 1 ? (int *)shared : (int *)data;
  held[n & 15] = chosen[LANE];
  data[LANE] = through(n & 2 ? chosen : own, n & 31) + held[n >> 4 & 15] + shared[256 - LANE - (n & 1)];
}

#if defined(__gfx906__) || CDNA
__kernel void dots(__global int *data, __global half2 *halves) {
  int sum = __builtin_amdgcn_sdot4(data[LANE], data[LANE + 64], 1, false);
  sum = __builtin_amdgcn_sdot4(sum, data[LANE], sum, true);
  data[LANE] = sum * 3 + __builtin_amdgcn_fdot2(halves[LANE], halves[LANE + 64], 2.0f, false);
}
#endif

// Each result is chained, overlapped, fed back as an input, computed with and stored.
#define MATRIX(name, In, Sum, n)                                                                     \
  typedef VECTOR(Sum, n) name##_sums; \
  __kernel void name(__global In *in, __global name##_sums *sums, int count) {                       \
    In a = in[LANE], b = in[LANE + 64];                                                              \
    name##_sums c =    sums[LANE], zero = 0;                                                         \
    for (int i = 0; i < count; i++) c = __builtin_amdgcn_##name(a, b, __builtin_amdgcn_##name(b, a, c, 0, 0, 0), 0, 0, 0); \
    sums[LANE] = __builtin_amdgcn_##name(a, a, c, 0, 0, 0);                                          \
    c = __builtin_amdgcn_##name(b, b, zero, 0, 0, 0);                                                \
    __builtin_memcpy(&a, &c, sizeof a);                                                              \
    c = __builtin_amdgcn_##name(a, b, c + (Sum)1, 0, 0, 0);                                          \
    __builtin_memcpy(&a, &c, sizeof a);                                                              \
    sums[LANE + 64] = __builtin_amdgcn_##name(a, b, zero, 0, 0, 0) * (Sum)3;                         \
  }
typedef VECTOR(half, 4) half4;
typedef VECTOR(half, 8) half8;
#if CDNA
MATRIX(mfma_f32_4x4x1f32, float, float, 4)
MATRIX(mfma_f32_16x16x4f32, float, float, 4)
MATRIX(mfma_f32_32x32x2f32, float, float, 16)
MATRIX(mfma_f32_4x4x4f16, half4, float, 4)
MATRIX(mfma_f32_16x16x4f16, half4, float, 16)
MATRIX(mfma_f32_16x16x16f16, half4, float, 4)
MATRIX(mfma_f32_32x32x8f16, half4, float, 16)
MATRIX(mfma_i32_32x32x4i8, int, int, 32)
#endif
#if CDNA >= 2
MATRIX(mfma_f64_16x16x4f64, double, double, 4)
#endif
#if CDNA >= 3
MATRIX(mfma_i32_16x16x32_i8, long, int, 4)
#endif
#if CDNA >= 4
MATRIX(mfma_f32_16x16x32_f16, half8, float, 4)
MATRIX(mfma_f32_32x32x16_f16, half8, float, 16)
#endif

// The same for WMMA. WAVE_SIZE must be defined.
#if RDNA >= 3
#define JOIN(a, b, c) a##b##c
#if RDNA == 3
#define WMMA(size) JOIN(__builtin_amdgcn_wmma_f32_16x16x16_f16_w, size, )
typedef VECTOR(half, 16) wmma_in;
#else
#define WMMA(size) JOIN(__builtin_amdgcn_wmma_f32_16x16x16_f16_w, size, _gfx12)
typedef VECTOR(half, 256 / WAVE_SIZE) wmma_in;
#endif
typedef VECTOR(float, 256 / WAVE_SIZE) wmma_sums;
__kernel void wmma(__global wmma_in *in, __global wmma_sums *sums, int count) {
  wmma_in a = in[LANE], b = in[LANE + 64];
  wmma_sums c = sums[LANE], zero = 0;
  for (int i = 0; i < count; i++) c = WMMA(WAVE_SIZE)(a, b, WMMA(WAVE_SIZE)(b, a, c));
  c = WMMA(WAVE_SIZE)(b, b, c);
  __builtin_memcpy(&a, &c, sizeof a < sizeof c ? sizeof a : sizeof c);
  sums[LANE + 64] = WMMA(WAVE_SIZE)(a, b, zero) * 3;
}
#endif
