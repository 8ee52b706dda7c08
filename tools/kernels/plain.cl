// The library's other operations as they are commonly written in OpenCL, for elements of type T: a workgroup of 256 to
// a row or a channel, sums by a tree in LDS, and a padded 32 x 32 tile to transpose.
#define KERNEL __kernel __attribute__((reqd_work_group_size(256, 1, 1))) void
#define EACH(i, n) for (unsigned i = LANE; i < (n); i += 256)
#define EACH_OF_CHANNEL for (unsigned image = 0; image < batch; image++) EACH(i, plane)
#define AT (((ulong)image * channels + GROUP) * plane + i)
typedef unsigned long ulong;
typedef unsigned char uchar;

static float total(float value, __local float *tree) {
  BARRIER();
  tree[LANE] = value;
  for (unsigned step = 128; step; step /= 2) {
    BARRIER();
    if (LANE < step) tree[LANE] += tree[LANE + step];
  }
  BARRIER();
  return tree[0];
}

KERNEL reduction(__global const T *x, __global float *sums, unsigned n) {
  __local float tree[256];
  float sum = 0;
  EACH(i, n) sum += x[(ulong)GROUP * n + i];
  sum = total(sum, tree);
  if (LANE == 0) sums[GROUP] = sum;
}

KERNEL batchnorm_forward(__global const T *x, __global const float *scale, __global const float *bias, __global T *y,
                         __global float *means, __global float *inv_stds, unsigned batch, unsigned channels, unsigned plane) {
  __local float tree[256];
  float origin = x[(ulong)GROUP * plane], sum = 0, squares = 0, n = (float)batch * plane;
  EACH_OF_CHANNEL {
    float d = x[AT] - origin;
    sum += d;
    squares += d * d;
  }
  float drift = total(sum, tree) / n, mean = origin + drift;
  float inv_std = __builtin_amdgcn_rsqf(total(squares, tree) / n - drift * drift + 1e-5f);
  float factor = inv_std * scale[GROUP], shift = bias[GROUP];
  EACH_OF_CHANNEL y[AT] = (x[AT] - mean) * factor + shift;
  if (LANE == 0) means[GROUP] = mean, inv_stds[GROUP] = inv_std;
}

KERNEL batchnorm_backward(__global const T *dy, __global const T *x, __global const float *scale,
                          __global const float *means, __global const float *inv_stds, __global T *dx,
                          __global float *dscales, __global float *dbiases, unsigned batch, unsigned channels, unsigned plane) {
  __local float tree[256];
  float mean = means[GROUP], inv_std = inv_stds[GROUP], dbias = 0, dscale = 0, n = (float)batch * plane;
  EACH_OF_CHANNEL {
    dbias += dy[AT];
    dscale += dy[AT] * (x[AT] - mean);
  }
  dbias = total(dbias, tree);
  dscale = total(dscale, tree) * inv_std;
  float factor = scale[GROUP] * inv_std, shift = dbias / n, slope = inv_std * dscale / n;
  EACH_OF_CHANNEL dx[AT] = factor * (dy[AT] - shift - (x[AT] - mean) * slope);
  if (LANE == 0) dscales[GROUP] = dscale, dbiases[GROUP] = dbias;
}

KERNEL t5_layernorm(__global const T *x, __global const T *weight, __global T *y, __global float *rstds, unsigned n) {
  __local float tree[256];
  ulong row = (ulong)GROUP * n;
  float squares = 0;
  EACH(i, n) squares += (float)x[row + i] * x[row + i];
  float rstd = __builtin_amdgcn_rsqf(total(squares, tree) / n + 1e-5f);
  EACH(i, n) y[row + i] = x[row + i] * rstd * weight[i];
  if (LANE == 0) rstds[GROUP] = rstd;
}

KERNEL layernorm_backward(__global const T *dy, __global const T *x, __global const T *weight,
                          __global const float *means, __global const float *rstds, __global T *dx, unsigned n) {
  __local float tree[256];
  ulong row = (ulong)GROUP * n;
  float mean = means[GROUP], rstd = rstds[GROUP], shift = 0, slope = 0;
  EACH(i, n) {
    float g = (float)dy[row + i] * weight[i];
    shift += g;
    slope += g * (x[row + i] - mean);
  }
  shift = total(shift, tree) / n;
  slope = total(slope, tree) / n * rstd * rstd;
  EACH(i, n) dx[row + i] = rstd * ((float)dy[row + i] * weight[i] - shift - (x[row + i] - mean) * slope);
}

KERNEL layernorm_sums(__global const T *dy, __global const T *x, __global const float *means, __global const float *rstds,
                      __global float *dweights, __global float *dbiases, unsigned rows, unsigned n) {
  unsigned column = GROUP * 256 + LANE;
  if (column >= n) return;
  float dweight = 0, dbias = 0;
  for (ulong row = 0; row < rows; row++) {
    dweight += dy[row * n + column] * (x[row * n + column] - means[row]) * rstds[row];
    dbias += dy[row * n + column];
  }
  dweights[column] = dweight;
  dbiases[column] = dbias;
}

KERNEL transpose(__global const T *x, __global T *y, unsigned rows, unsigned columns) {
  __local T tile[32][33];
  unsigned across = LANE % 32, down = LANE / 32, top = GROUP_Y * 32, left = GROUP * 32;
  ulong matrix = (ulong)GROUP_Z * rows * columns;
  for (unsigned i = down; i < down + 32; i += 8)
    if (top + i < rows && left + across < columns) tile[i][across] = x[matrix + (ulong)(top + i) * columns + left + across];
  BARRIER();
  for (unsigned i = down; i < down + 32; i += 8)
    if (left + i < columns && top + across < rows) y[matrix + (ulong)(left + i) * rows + top + across] = tile[across][i];
}
