// Helpers for writing macros. They make no code.

// Gives a symbol a value, unless the build has defined it.
.macro default name, value
  .ifndef \name
    .set \name, \value
  .endif
.endm

// Repeats one statement, with `i` counting from 0.
.macro times count, statement:vararg
  .set i, 0
  .rept \count
    \statement
    .set i, i + 1
  .endr
.endm

// Gives each register of a declared run a name of its own, in order.
.macro name_each run, names:vararg
  .set i, 0
  .irp name, \names
    .set \name, \run + i
    .set i, i + 1
  .endr
.endm

// Sets `logarithm` for a power of two.
.macro log2 power
  .set logarithm, 0
  .rept 16
    .if (\power) >> logarithm > 1
      .set logarithm, logarithm + 1
    .endif
  .endr
.endm
