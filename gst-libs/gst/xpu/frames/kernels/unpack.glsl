// The samples of one plane whose format is tiled, or packs its samples across bytes. "at" is a sample's place among
// all those of its row, and the row. The stride of a tiled plane is its tiles across and down, in 16 bits each.
// Generated: XPU_PLANE_WORDS and XPU_PLANE_ROWS, which name the plane's arguments; XPU_KIND, with the names of the
// kinds; XPU_TILE_BYTES across, which is 0 with no tiles; XPU_TILE_ROWS; XPU_ZIGZAGS.

// Where the byte lies that would be at this column and row without tiles.
uint $_address(uvec2 at)
{
#if XPU_TILE_BYTES
  const uvec2 size = uvec2(XPU_TILE_BYTES, XPU_TILE_ROWS);
  uvec2 tile = at / size, within = at % size, count = uvec2(XPU_PLANE_ROWS.y & 0xffffu, XPU_PLANE_ROWS.y >> 16);
  uint index = tile.y * count.x + tile.x;
  // Two rows of tiles run as a Z and then a flipped Z. A last row that is alone runs straight.
  if (XPU_ZIGZAGS == 1 && (tile.y | 1u) < count.y)
    index = (tile.y & ~1u) * count.x + tile.x + (tile.y % 2u == 1u ? 2u + (tile.x & ~3u) : tile.x + 2u & ~3u);
  return XPU_PLANE_ROWS.x + (index * size.y + within.y) * size.x + within.x;
#else
  return XPU_PLANE_ROWS.x + at.y * XPU_PLANE_ROWS.y + at.x;
#endif
}

uint $_byte(uint address) { return XPU_BYTE(XPU_PLANE_WORDS, address); }

uint $_unpack(uvec2 at)
{
#if XPU_KIND == XPU_WHOLE
  return $_byte($_address(at));
#elif XPU_KIND == XPU_SPLIT_TILED || XPU_KIND == XPU_SPLIT_RASTER
  // Four rows of a tile are 16 bytes with the low 2 bits of their 64 samples, and then a byte with the rest of each.
  uint group = $_address(uvec2(at.x / 16u * 20u, at.y & ~3u)), x = at.x % 16u, y = at.y % 4u;
  uint pair = XPU_KIND == XPU_SPLIT_TILED ? x * 4u + y : y * 16u + x;
  return $_byte(group + 16u + y * 16u + x) << 2 | bitfieldExtract($_byte(group + pair / 4u), int(pair % 4u * 2u), 2);
#else
  // 10 bits that begin at an even bit lie in exactly two bytes.
  uint bit = XPU_KIND == XPU_THREE_A_WORD ? at.x / 3u * 32u + at.x % 3u * 10u : at.x * 10u;
  uint first = $_byte($_address(uvec2(bit / 8u, at.y))), second = $_byte($_address(uvec2(bit / 8u + 1u, at.y)));
  return XPU_KIND == XPU_RUN_ON_BE ? bitfieldExtract(first << 8 | second, int(6u - bit % 8u), 10)
                                   : bitfieldExtract(second << 8 | first, int(bit % 8u), 10);
#endif
}

#undef XPU_PLANE_WORDS
#undef XPU_PLANE_ROWS
#undef XPU_KIND
#undef XPU_TILE_BYTES
#undef XPU_TILE_ROWS
#undef XPU_ZIGZAGS
