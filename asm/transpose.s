// Permutes the axes of an array of any element size. One wave moves one tile.
//
// A tile spans two axes: `a`, whose elements are adjacent in the source, and `b`. With TURN, those of `b` are adjacent
// in the result, and the tile is turned in LDS so that both sides move whole cache lines. Without it `a` stays last,
// and the tile goes straight through registers. A lane moves IN_PIECE or OUT_PIECE bytes at a time: 16 where the length
// of the rows keeps them aligned.
//
// Grid: tiles along a, tiles along b, and all other axes as one number, which the kernel takes apart with the table
// `axes`. Block: one wave. Addresses are 64-bit throughout, and all steps are in bytes.
//
// In LDS the tile lies as in the source. On the way out a lane reads GROUP rows of one column, and its neighbours the
// next GROUP, so the padding that spreads them over the banks comes after every GROUP rows. The planner alone works
// out that layout, and gives it as GROUP_PITCH and LDS_BYTES; a layout that the code would overrun does not build.
//
// VGPRs: the lane's share of the tile, at most 32; 16 for packing small elements; and 12 others.

.include "include/portable.inc"

default ELEMENT, 4
default TILE_A, 32
default TILE_B, 32
default IN_PIECE, 16
default OUT_PIECE, 16
default TURN, 1
default GROUP_PITCH, 528
default LDS_BYTES, 4224

.set ROW, TILE_A * ELEMENT          // bytes in a row of the tile, as it comes in
.set GROUP, OUT_PIECE / ELEMENT
.set IN_LANES, ROW / IN_PIECE       // along a row
.set IN_ROWS, WAVE / IN_LANES       // that the wave moves at once
.set LOADS, TILE_B / IN_ROWS
.set IN_DWORDS, (IN_PIECE + 3) / 4
.set OUT_DWORDS, (OUT_PIECE + 3) / 4
.set DATA, LOADS * IN_DWORDS
.if TURN
  .set OUT_LANES, TILE_B / GROUP
  .set OUT_ROWS, WAVE / OUT_LANES
  .set STORES, TILE_A / OUT_ROWS
  .if STORES * OUT_DWORDS > DATA
    .set DATA, STORES * OUT_DWORDS
  .endif
  .if GROUP_PITCH < GROUP * ROW || (OUT_LANES - 1) * GROUP_PITCH + GROUP * ROW > LDS_BYTES
    .error "the tile does not fit GROUP_PITCH and LDS_BYTES"
  .endif
.endif

// The VGPR pair `sum` += a * b. On gfx11 that instruction's result must not be among its sources.
.macro add_vector_product sum, a, b
  .if GFX == 11
    multiply_add_wide v_product, \a, \b, v[\sum:\sum+1]
    v_dual_mov_b32 v[\sum], v[v_product] :: v_dual_mov_b32 v[\sum+1], v[v_product+1]
  .else
    multiply_add_wide \sum, \a, \b, v[\sum:\sum+1]
  .endif
.endm

// The VGPR pair `address` += the VGPR `index` * the SGPR pair `step`.
.macro add_steps address, index, step
  v_mul_lo_u32 v[v_spare], v[\index], s[\step+1]
  add_vector_product \address, v[\index], s[\step]
  add_u32 v[\address+1], v[\address+1], v[v_spare]
.endm

// Moves both addresses by v_index steps along an axis. `steps` is the source's step and then the result's.
.macro follow_axis steps
  add_steps v_from, v_index, \steps
  add_steps v_to, v_index, \steps+2
.endm

// Spreads the lanes over the first rows of one side, `lanes` to a row, and turns off those past its `width` elements.
.macro spread address, lanes, piece, stride, width, height
  all_lanes_on
  v_and_b32 v[v_column], \lanes - 1, v[v_local_x]
  shift_down v[v_row], v[v_local_x], \lanes
  add_steps \address, v_row, \stride
  add_vector_product \address, v[v_column], \piece
  s_mul_i32 s[s_spare], s[\width], ELEMENT
  v_mul_u32_u24 v[v_spare], \piece, v[v_column]
  subtract_u32 v[v_rows_left], s[\height], v[v_row]
  log2 WAVE/\lanes
  s_lshl_b64 s[\stride:\stride+1], s[\stride:\stride+1], logarithm
  after_scalar_write
  v_mov_b32 v[v_stride_high], s[\stride+1]
  compare gt_u32, s[s_spare], v[v_spare]
  save_mask s_columns, vcc
.endm

// Moves a piece of each of the next `rows` rows. Rows only rise, so a lane that has passed the last stays off.
.macro move_rows way, address, stride, first, bytes, rows
  .if piece
    add_wide_vector \address, s[\stride], v[v_stride_high]
  .else
    set_exec s_columns
  .endif
  keep_lanes lt_i32, piece*\rows, v[v_rows_left]
  move_global \way, \first, \bytes, \address
.endm

.macro each_piece count, statement:vararg
  .set piece, 0
  .rept \count
    \statement
    .set piece, piece + 1
  .endr
.endm

// An LDS access of 1 to 16 bytes.
.macro move_lds way, first, bytes, address, offset
  .irp bits, 8, 16, 32, 64, 128
    .if \bits == 8 * \bytes
      .ifc \way, write
        ds_write_b\bits v[\address], v[\first:\first+(\bits-1)/32] offset:\offset
      .elseif \bits < 32
        ds_read_u\bits v[\first], v[\address] offset:\offset
      .else
        ds_read_b\bits v[\first:\first+\bits/32-1], v[\address] offset:\offset
      .endif
    .endif
  .endr
.endm

// Writes a piece to LDS, in parts as wide as the padding leaves aligned.
.macro write_piece
  .set part, (GROUP_PITCH | IN_PIECE) & -(GROUP_PITCH | IN_PIECE)
  .set at, piece * IN_ROWS / GROUP * GROUP_PITCH + piece * IN_ROWS % GROUP * ROW
  times IN_PIECE/part, move_lds write, v_data+piece*IN_DWORDS+i*part/4, part, v_lds, at+i*part
.endm

// Reads the GROUP elements of a piece of the result, and packs them if they are smaller than a register.
.macro read_piece
  .set into, v_data + piece * OUT_DWORDS
  .set at, piece * OUT_ROWS * ELEMENT
  .if ELEMENT >= 4 || GROUP == 1
    times GROUP, move_lds read, into+i*ELEMENT/4, ELEMENT, v_lds, at+i*ROW
  .else
    times GROUP, move_lds read, v_small+i, ELEMENT, v_lds, at+i*ROW
    wait_for_lds
    .if OUT_PIECE == 2
      v_perm_b32 v[into], v[v_small+1], v[v_small], s[s_low_bytes]
    .elseif ELEMENT == 2
      times OUT_DWORDS, v_perm_b32 v[into+i], v[v_small+2*i+1], v[v_small+2*i], s[s_low_halves]
    .else
      times GROUP/2, v_perm_b32 v[v_small+i], v[v_small+2*i+1], v[v_small+2*i], s[s_low_bytes]
      times OUT_DWORDS, v_perm_b32 v[into+i], v[v_small+2*i+1], v[v_small+2*i], s[s_low_halves]
    .endif
  .endif
.endm

// `last_a` and `last_b` are the sides of the last tiles, and `a_steps` and `b_steps` lead from one tile to the next.
// An entry of `axes` has 32 bytes: ceil(2^64 / size), the size, and the two steps, as u64. The last is the outermost.
.kernel transpose, block=WAVE, dims=3
  declare_grid
.args u32 axis_count, const void* source, void* result, const u64* axes, u64 in_stride, u64 out_stride
.args u64 a_steps[2], u64 b_steps[2], u32 tiles_a, u32 tiles_b, u32 last_a, u32 last_b
.sgprs axis_count, source:2:4, result:2, axes:2, in_stride:2, out_stride:2, tile_steps:8:2
.sgprs tiles:2:1, sides:2:1, spare, low_bytes, low_halves, columns:MASK, inverse:2:4, size:2, steps:4
.lds u8 tile[LDS_BYTES]
.vgprs spare, from:2, to:2, quotient:2, product:2*(GFX==11&&1), index, row, column, rows_left, stride_high, lds
.vgprs small:GROUP*(TURN&&ELEMENT<4), data:DATA:2
  name_each s_sides, s_width, s_height
  load_arguments s_axis_count, s_axis_count, arg_axis_count
  load_arguments s_source, s_height, arg_source
  open_lds
  wait_for_scalars
  join_grid
  times 2, v_mov_b32 v[v_from+i], s[s_source+i]
  times 2, v_mov_b32 v[v_to+i], s[s_result+i]
  .set axis, 0
  .irp side, TILE_A, TILE_B
    v_mov_b32 v[v_index], s[s_group_x+axis]
    follow_axis s_tile_steps+4*axis
    s_add_u32 s[s_spare], s[s_group_x+axis], 1
    s_cmp_eq_u32 s[s_spare], s[s_tiles+axis]
    s_cselect_b32 s[s_sides+axis], s[s_sides+axis], \side
    .set axis, 1
  .endr

  // There is no integer division, and multiplying by the inverse is exact for any 32-bit number.
  v_mov_b32 v[v_row], s[s_group_z]
  s_branch .Lnext_axis
.Laxis:
  s_load_dwordx8 s[s_inverse:s_steps+3], s[s_axes:s_axes+1], 0
  v_mov_b32 v[v_quotient+1], 0
  wait_for_scalars
  add_wide s_axes, 32
  v_mul_hi_u32 v[v_quotient], v[v_row], s[s_inverse]
  add_vector_product v_quotient, v[v_row], s[s_inverse+1]
  v_mul_lo_u32 v[v_index], v[v_quotient+1], s[s_size]
  subtract_u32 v[v_index], v[v_row], v[v_index]
  v_mov_b32 v[v_row], v[v_quotient+1]
  follow_axis s_steps
.Lnext_axis:
  s_sub_u32 s[s_axis_count], s[s_axis_count], 1
  s_cbranch_scc0 .Laxis

  spread v_from, IN_LANES, IN_PIECE, s_in_stride, s_width, s_height
  .if TURN
    shift_down v[v_lds], v[v_row], GROUP
    v_mul_u32_u24 v[v_lds], GROUP_PITCH - GROUP * ROW, v[v_lds]
    v_mad_u32_u24 v[v_lds], v[v_local_x], IN_PIECE, v[v_lds]
  .endif
  each_piece LOADS, move_rows load, v_from, s_in_stride, v_data+piece*IN_DWORDS, IN_PIECE, IN_ROWS
  .if TURN
    // Elements past the edges go through LDS too, and are never stored. One wave needs no barrier.
    all_lanes_on
    wait_for_global
    each_piece LOADS, write_piece
    spread v_to, OUT_LANES, OUT_PIECE, s_out_stride, s_height, s_width
    v_mul_u32_u24 v[v_lds], GROUP_PITCH, v[v_column]
    v_mad_u32_u24 v[v_lds], v[v_row], ELEMENT, v[v_lds]
    .if ELEMENT < 4
      s_mov_b32 s[s_low_bytes], 0x0c0c0400
      s_mov_b32 s[s_low_halves], 0x05040100
      after_scalar_write
    .endif
    each_piece STORES, read_piece
    wait_for_lds
    each_piece STORES, move_rows store, v_to, s_out_stride, v_data+piece*OUT_DWORDS, OUT_PIECE, OUT_ROWS
  .else
    spread v_to, IN_LANES, IN_PIECE, s_out_stride, s_width, s_height
    wait_for_global
    each_piece LOADS, move_rows store, v_to, s_out_stride, v_data+piece*IN_DWORDS, IN_PIECE, IN_ROWS
  .endif
  s_endpgm
.end_kernel
