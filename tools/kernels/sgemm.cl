// C = A * B for n x n matrices, n a multiple of the tile, in plain tiled OpenCL. A lane makes R x R results.
#define TILE (16 * R)
#define DEPTH 16

__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void sgemm(__global const float *a, __global const float *b, __global float *c, unsigned n) {
  __local float a_tile[DEPTH][TILE], b_tile[DEPTH][TILE];
  unsigned lane = __builtin_amdgcn_workitem_id_x(), x = lane % 16, y = lane / 16;
  unsigned top = __builtin_amdgcn_workgroup_id_y() * TILE, left = __builtin_amdgcn_workgroup_id_x() * TILE;
  float sums[R][R] = {{0}};
  for (unsigned first = 0; first < n; first += DEPTH) {
    for (unsigned i = 0; i < R; i++) {
      a_tile[x][y + 16 * i] = a[(top + y + 16 * i) * n + first + x];
      b_tile[y][x + 16 * i] = b[(first + y) * n + left + x + 16 * i];
    }
    BARRIER();
    for (unsigned k = 0; k < DEPTH; k++)
      for (unsigned i = 0; i < R; i++)
        for (unsigned j = 0; j < R; j++)
          sums[i][j] += a_tile[k][y * R + i] * b_tile[k][x * R + j];
    BARRIER();
  }
  for (unsigned i = 0; i < R; i++)
    for (unsigned j = 0; j < R; j++)
      c[(top + y * R + i) * n + left + x * R + j] = sums[i][j];
}
