// NVIDIA's matrices that a whole group holds. The driver then plans the loads itself.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

layout(local_size_x_id = 0) in;

#define Left(rows, columns) coopmat<float16_t, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseA>
#define Right(rows, columns) coopmat<float16_t, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseB>
#define Sums(rows, columns) coopmat<float, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseAccumulator>
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)
// The mask changes no stride. It shows the compiler that rows start on 16 bytes.
#define TABLE(blank, rows, columns, stride) \
    setTensorLayoutStrideNV(setTensorLayoutDimensionNV(blank, rows, columns), (stride) & ~7u, 1)

// Typed as the matrices are. Through any other type, the driver's loads are up to twice as slow.
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Halves { float16_t at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Singles { float at[]; };

// The last tile is moved back to end with the matrix, so nothing needs a check. Two groups then write the same values.
uint tile_start(uint tile, uint size, uint count) { return min(tile * size, count - size); }
