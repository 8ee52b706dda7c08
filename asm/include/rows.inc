// Walks the rows of a matrix of f32 or f16, of any size, in 16-byte pieces. The normalization kernels are built on it.
//
// A team of TEAM neighbouring lanes shares a row, so a workgroup takes ROWS rows at a step. Each lane holds COUNT
// pieces, TEAM pieces apart, which together are a tile of the row. The TAIL bytes that are left at the end of a row go
// to the first lane of the team, as one more piece. A 16-byte access needs only a 4-byte boundary; f16 rows that lack
// even that have pieces of 2 bytes.
//
// Grid: x counts parts, which are runs of `part_rows` rows; y counts tiles; z counts layers, which are whole matrices.
// With STREAMED, y is 1 and the workgroup itself goes through the tiles, once for each pass.
//
// No edge needs a branch or a mask. A piece past the end of its row has the offset NOWHERE, and the buffer resource
// ends with the last row, so the hardware's range check reads zeros and drops writes. EXEC stays full, as DPP needs.
// Only the resource's 64-bit base moves, so a lane's offsets stay small however large the matrix is.

.include "portable.inc"

default ELEMENT, 4                  // bytes: 4 for f32, 2 for f16
default PIECE, 16
default TAIL, 0
default TEAM, WAVE
default COUNT, 4
default STREAMED, 0
default COLUMN_ELEMENT, ELEMENT     // of the vector that has one number for each column; 0 if there is none

.set BLOCK, WAVE
.if TEAM > WAVE
  .set BLOCK, TEAM
.endif
.set ROWS, BLOCK / TEAM
.set SPAN, TEAM * COUNT * PIECE     // bytes in a tile
.set PIECES, COUNT + (TAIL != 0 && 1)
.set VALUES, (COUNT * PIECE + TAIL) / ELEMENT
.set NOWHERE, 0x40000000            // the rows of a step lie within half of this

.include "buffers.inc"
.include "sums.inc"

// The first arguments, and the registers of the walk. Counts of rows and bytes that begin with `last_` are those of
// the last part and the last tile.
.macro declare_rows
  declare_grid
  .args u32 parts, u32 part_rows, u32 last_rows, u32 tiles, u32 last_bytes, u64 stride, u64 part_step, u64 layer_step
  .sgprs parts, part_rows:1:4, last_rows, tiles, last_bytes, stride:2, part_step:2, layer_step:2
  .sgprs buffer:4, spare:2, row:2, column:2, position:2, row_number:2, rows_left, rows_reach
  .sgprs reach:2, edge:2            // the VALU reads these, so on gfx12 they are best in pairs of their own
  .vgprs spare:4:2, member, row_at, nowhere, at:PIECES
  load_arguments s_parts, s_parts, arg_parts
  load_arguments s_part_rows, s_layer_step+1, arg_part_rows
.endm

// Waits for the arguments, and goes to the workgroup's first row and its tile.
.macro start_rows
  open_lds
  raw_buffer s_buffer, 0
  v_mov_b32 v[v_nowhere], NOWHERE
  v_and_b32 v[v_member], TEAM - 1, v[v_local_x]
  wait_for_scalars
  join_grid
  .if ROWS > 1
    shift_down v[v_row_at], v[v_local_x], TEAM
    v_mul_lo_u32 v[v_row_at], v[v_row_at], s[s_stride]
  .else
    v_mov_b32 v[v_row_at], 0
  .endif
  s_mov_b64 s[s_row:s_row+1], 0
  add_wide_product s_row, s[s_group_x], s_part_step, s_spare, v_spare
  add_wide_product s_row, s[s_group_z], s_layer_step, s_spare, v_spare
  s_add_u32 s[s_spare], s[s_group_x], 1
  s_cmp_eq_u32 s[s_spare], s[s_parts]
  s_cselect_b32 s[s_rows_left], s[s_last_rows], s[s_part_rows]
  .if !STREAMED
    s_mov_b64 s[s_column:s_column+1], 0
    add_product s_column, s[s_group_y], SPAN, s_spare, v_spare
    place_pieces
  .endif
.endm

// Sets each piece's offset for the tile s_group_y.
.macro place_pieces
  s_add_u32 s[s_spare], s[s_group_y], 1
  s_cmp_eq_u32 s[s_spare], s[s_tiles]
  s_cselect_b32 s[s_spare], s[s_last_bytes], SPAN
  s_and_b32 s[s_edge+1], s[s_spare], PIECE - 1
  s_and_b32 s[s_edge], s[s_spare], -PIECE
  after_scalar_write
  v_mad_u32_u24 v[v_spare], v[v_member], PIECE, v[v_row_at]
  v_mad_i32_i24 v[v_spare+1], v[v_member], -PIECE, s[s_edge]
  .set piece, 0
  .rept COUNT
    add_u32 v[v_at+piece], piece*TEAM*PIECE, v[v_spare]
    compare lt_i32, piece*TEAM*PIECE, v[v_spare+1]
    choose v[v_at+piece], v[v_nowhere], v[v_at+piece]
    .set piece, piece + 1
  .endr
  .if TAIL
    add_u32 v[v_at+COUNT], s[s_edge], v[v_row_at]
    v_mul_u32_u24 v[v_spare], PIECE, v[v_member]
    compare gt_u32, s[s_edge+1], v[v_spare]
    choose v[v_at+COUNT], v[v_nowhere], v[v_at+COUNT]
  .endif
.endm

// What lies between `each_step` and `next_step` runs for each ROWS rows of the part.
.macro each_step label
\label:
  after_lds_and_branch
  s_min_u32 s[s_rows_reach], s[s_rows_left], ROWS
  .if ROWS > 1
    s_mul_i32 s[s_reach], s[s_rows_reach], s[s_stride]
  .else
    s_mov_b32 s[s_reach], NOWHERE
  .endif
  s_lshl_b32 s[s_rows_reach], s[s_rows_reach], 2
  after_scalar_write
  .if !STREAMED
    set_position
  .endif
.endm

.macro set_position
  s_add_u32 s[s_position], s[s_row], s[s_column]
  s_addc_u32 s[s_position+1], s[s_row+1], s[s_column+1]
.endm

.macro next_step label
  .if ROWS > 1
    add_wide s_row, s[s_reach]
  .else
    add_wide s_row, s[s_stride], s[s_stride+1]
  .endif
  s_sub_i32 s[s_rows_left], s[s_rows_left], ROWS
  s_cmp_gt_i32 s[s_rows_left], 0
  s_cbranch_scc1 \label
  after_lds_and_branch
.endm

// What lies between `each_tile` and `next_tile` is one pass over the row: a loop, if the row is streamed.
.macro each_tile label
  .if STREAMED
    s_mov_b32 s[s_group_y], 0
    s_mov_b64 s[s_column:s_column+1], 0
\label\()_edge:
    place_pieces
\label:
    set_position
  .endif
.endm

.macro next_tile label
  .if STREAMED
    add_wide s_column, SPAN
    s_add_u32 s[s_group_y], s[s_group_y], 1
    s_sub_u32 s[s_spare], s[s_tiles], s[s_group_y]
    s_cmp_gt_u32 s[s_spare], 1
    s_cbranch_scc1 \label
    s_cmp_eq_u32 s[s_spare], 1      // only the last tile needs other offsets
    s_cbranch_scc1 \label\()_edge
  .endif
.endm

// Repeats a statement for each piece. `piece` is its number, `first` that of its first value, and it has `values`.
.macro each_piece statement:vararg
  .set piece, 0
  .rept PIECES
    .set first, piece * PIECE / ELEMENT
    .set values, PIECE / ELEMENT
    .if piece == COUNT
      .set values, TAIL / ELEMENT
    .endif
    \statement
    .set piece, piece + 1
  .endr
.endm

// Starts loading this step's values of a matrix. After the wait, `widen_values` makes f32 of them.
.macro load_values registers, matrix
  point \matrix, s_position, s[s_reach]
  each_piece move_piece load, \registers+first, values*ELEMENT, v_at+piece
.endm

.macro widen_values registers, element=ELEMENT
  .if \element == 2
    each_piece widen \registers+first, values
  .endif
.endm

// It overwrites the registers.
.macro store_values registers, matrix
  .if ELEMENT == 2
    each_piece narrow \registers+first, values
  .endif
  point \matrix, s_position, s[s_reach]
  each_piece move_piece store, \registers+first, values*ELEMENT, v_at+piece
.endm

// Loads or stores this tile of a vector that has one number for each column. Its type may be wider than the matrix's.
.macro move_columns way, registers, vector
  s_lshl_b64 s[s_spare:s_spare+1], s[s_column:s_column+1], COLUMN_ELEMENT / ELEMENT - 1
  point \vector, s_spare, NOWHERE/4
  each_piece move_column_piece \way, \registers
.endm

.macro move_column_piece way, registers
  .set at, v_at + piece
  .if ROWS > 1 || COLUMN_ELEMENT != ELEMENT
    .set at, v_spare + piece % 4
    subtract_u32 v[at], v[v_at+piece], v[v_row_at]
    .if COLUMN_ELEMENT != ELEMENT
      v_lshlrev_b32 v[at], 1, v[at]
    .endif
  .endif
  move_piece \way, \registers+first, values*COLUMN_ELEMENT, at
.endm

// sum += the values from `a`, or their products with those from `b`. They are added up apart first: a sum that took
// millions of small terms one by one would round them away.
.macro add_values sum, a, b
  .ifb \b
    v_mov_b32 v[v_spare], v[\a]
    times VALUES-1, v_add_f32 v[v_spare], v[v_spare], v[\a+1+i]
  .else
    v_mul_f32 v[v_spare], v[\a], v[\b]
    times VALUES-1, accumulate v[v_spare], v[\a+1+i], v[\b+1+i]
  .endif
  v_add_f32 v[\sum], v[\sum], v[v_spare]
.endm

// Takes `mean` from the values that exist, so that the zeros past the edges stay zeros. `count` counts the former.
.macro centre_piece registers, mean, count
  compare gt_u32, s[s_reach], v[v_at+piece]
  choose v[v_spare], 0, v[\mean]
  .ifnb \count
    choose v[v_spare+1], 0, values
    add_u32 v[\count], v[v_spare+1], v[\count]
  .endif
  times values, v_sub_f32 v[\registers+first+i], v[\registers+first+i], v[v_spare]
.endm

// Vectors with an f32 for each row. One lane of each team in each wave moves it, and passes it on.
.macro start_row_numbers
  .vgprs row_number_at, leader
  s_mov_b64 s[s_row_number:s_row_number+1], 0
  add_product s_row_number, s[s_group_x], s[s_part_rows], s_spare, v_spare
  s_lshl_b64 s[s_row_number:s_row_number+1], s[s_row_number:s_row_number+1], 2
  shift_down v[v_row_number_at], v[v_local_x], TEAM
  v_lshlrev_b32 v[v_row_number_at], 2, v[v_row_number_at]
  v_and_b32 v[v_leader], ~((TEAM - 1) & (WAVE - 1)), v[v_local_x]
  compare eq_u32, v[v_leader], v[v_local_x]
  choose v[v_row_number_at], v[v_nowhere], v[v_row_number_at]
  v_lshlrev_b32 v[v_leader], 2, v[v_leader]
.endm

.macro move_row_number way, register, vector
  point \vector, s_row_number, s[s_rows_reach]
  move_piece \way, \register, 4, v_row_number_at
.endm

.macro share_row_numbers registers:vararg
  .if TEAM > 1
    .irp register, \registers
      ds_bpermute_b32 v[\register], v[v_leader], v[\register]
    .endr
    wait_for_lds
  .endif
.endm

.macro next_row_numbers
  add_wide s_row_number, 4*ROWS
.endm

// Stores `bytes` from the first lane, as this workgroup's entry in a table that has `tiles * parts` for each layer.
.macro store_partial registers, bytes, table
  s_mul_i32 s[s_position], s[s_group_y], s[s_parts]
  s_add_u32 s[s_position], s[s_position], s[s_group_x]
  s_mov_b32 s[s_position+1], 0
  s_mul_i32 s[s_tiles], s[s_tiles], s[s_parts]
  add_product s_position, s[s_group_z], s[s_tiles], s_spare, v_spare
  s_mov_b64 s[s_row:s_row+1], 0
  add_wide_product s_row, \bytes, s_position, s_spare, v_spare
  v_lshlrev_b32 v[v_spare], 4, v[v_local_x]
  point \table, s_row, \bytes
  move_piece store, \registers, \bytes, v_spare
.endm
