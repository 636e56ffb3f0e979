// The ways to one sample of a plane. "row" and "column" are in bytes.
#ifndef XPU_ALIGNED
#define XPU_ALIGNED(plane, row, column, bytes) bitfieldExtract(plane[(row) / 4u + column / 4u], int(column % 4u * 8u), 8 * bytes)
#define XPU_BYTE(plane, at) bitfieldExtract(plane[(at) / 4u], int((at) % 4u * 8u), 8)
#define XPU_UNALIGNED(plane, row, column, bytes) (XPU_BYTE(plane, row + column) | (bytes == 2 ? XPU_BYTE(plane, row + column + 1u) << 8 : 0u))
#define XPU_HALF(plane, row, column, bytes) unpackHalf2x16(XPU_ALIGNED(plane, row, column, 2)).x
#define XPU_TEXEL(plane, column, texel, bytes) uint(texelFetch(plane, ivec2(column / texel, at.y), 0)[column % texel / bytes] * (bytes == 1u ? 255.0 : 65535.0) + 0.5)
// To the word of a pixel whose samples are its bit fields.
#define XPU_ALIGNED_WORD(plane, row) plane[(row) / 4u + at.x]
#define XPU_UNALIGNED_WORD(plane, row) (XPU_UNALIGNED(plane, row, at.x * 4u, 2) | XPU_UNALIGNED(plane, row, at.x * 4u + 2u, 2) << 16)
#define XPU_TEXEL_WORD(plane) packUnorm4x8(texelFetch(plane, ivec2(at), 0))
#define XPU_SWAPPED(bytes) ((bytes) * 0x10001u >> 8 & 0xffffu)
#endif
