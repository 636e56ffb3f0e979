/* The ways to tile a GEMM, which is a convolution or a matrix multiplication, and what each is expected to
 * cost. */
#pragma once

#include "ir/plan.h"

/* It is @groups products of an [m, k] matrix by an [n, k] one. For a convolution, a row is an output
 * pixel, and k runs over the window's taps, each with its channels padded to @depth. In a GEMM of bytes,
 * both k and depth count pairs of them, so that it is tiled as one of halves would be. */
typedef struct {
  const XpuNode *node;
  gint64 groups, m, n, k; /* k is a multiple of XPU_LANES */
  gint64 channels, depth, taps;
  gint64 bytes;             /* of the tensors that its kernel reads and writes */
  const XpuNode *depthwise; /* that the first operand's loads compute, or NULL */
  gboolean normalises;      /* its rows, as totals.glsl does */
  gboolean fp16;
  gboolean in_bytes;       /* see sums.glsl */
  int zero_point;          /* of those bytes */
  gboolean has_shifts;     /* since some weights are beyond a byte's range */
  gboolean known_weights;  /* so they can be packed beforehand */
  gboolean may_sum_halves; /* as runs.glsl does */
  gboolean may_transform;  /* as winograd.glsl does */
  gboolean is_large;       /* It keeps every unit of a GPU with a known matrix layout busy. */
} XpuGemm;

static inline int xpu_gemm_term_size(const XpuGemm *gemm)
{
  return gemm->in_bytes ? 2 : 1;
}

static inline gboolean xpu_gemm_is_large_in_halves(const XpuGemm *gemm)
{
  return gemm->is_large && !gemm->in_bytes;
}

/* With no window, such a GEMM has costs of its own. */
static inline gboolean xpu_gemm_is_large_product(const XpuGemm *gemm)
{
  return xpu_gemm_is_large_in_halves(gemm) && gemm->taps == 1;
}

/* In terms. */
static inline int xpu_gemm_fragment_k(const XpuGemm *gemm, const XpuLimits *limits)
{
  return gemm->in_bytes ? limits->byte_fragment_k / 2 : limits->fragment_k;
}

/* FALSE when the step is no GEMM. */
gboolean xpu_gemm_of(const XpuPlan *plan, const XpuStep *step, XpuGemm *gemm);
/* For one layer of a step. What only the whole step tells is left 0. */
void xpu_gemm_of_layer(const XpuPlan *plan, const XpuNode *node, XpuGemm *gemm);

/* Named after their templates, which describe them. The last is register.glsl with STRIPS. Users see the last
 * two as "stream" and "strips", in the names of kernels. */
typedef enum {
  XPU_TILE_DIRECT,
  XPU_TILE_SHARED,
  XPU_TILE_PACKED,
  XPU_TILE_WINOGRAD,
  XPU_TILE_DOT,
  XPU_TILE_GATHER, /* from here on, on cooperative matrices */
  XPU_TILE_PATCH,
  XPU_TILE_REGISTER, /* and from here on, with a known matrix layout */
  XPU_TILE_ROWS,
} XpuTileKind;

enum { XPU_VECTOR_BYTES = 16, XPU_WINOGRAD_TAPS = 12 };
/* Of matrix-layout.glsl. */
enum { XPU_BLOCK_ROWS = 16, XPU_BLOCK_COLUMNS = 32, XPU_SLICE_TERMS = 32, XPU_LAYOUT_LANES = 32 };

/* What each subgroup needs to emulate the matrix layout, where it must: six vectors for each lane. */
static inline gint64 xpu_emulation_shared_bytes(const XpuLimits *limits)
{
  return limits->matrix_layout.emulated ? XPU_LAYOUT_LANES * 6 * 16 : 0;
}

/* A workgroup is wm x wn x wk workers, along the rows, the columns and the sum. Each holds tm x tn blocks of
 * the result, and a step of the loop goes bk deep. In the cooperative kinds a worker is a subgroup, and a
 * block is a cooperative matrix or one of matrix-layout.glsl; in the others they are an invocation, and one
 * row of XPU_LANES, or in Winograd's two. */
typedef struct {
  XpuTileKind kind;
  int tm, tn, wm, wn, wk, bk;
  gboolean prefetches;         /* it loads each step's operands during the step before */
  gboolean holds_early;        /* and what its store needs before the first step */
  gboolean prefetches_weights; /* a patch tile does that with its weights too */
  gboolean in_bytes;           /* as its GEMM is */
  int registers;               /* that the driver allots to an invocation; 0 until it has said */
  double cost;                 /* only for comparing tiles of one GEMM */
} XpuTile;

/* Whether they give the same kernel, whatever is known of their registers and costs. */
static inline gboolean xpu_tiles_are_same(const XpuTile *a, const XpuTile *b)
{
  return a->kind == b->kind && a->tm == b->tm && a->tn == b->tn && a->wm == b->wm && a->wn == b->wn &&
         a->wk == b->wk && a->bk == b->bk && a->prefetches == b->prefetches &&
         a->holds_early == b->holds_early && a->prefetches_weights == b->prefetches_weights &&
         a->in_bytes == b->in_bytes;
}

static inline gboolean xpu_tile_is_in_registers(const XpuTile *tile)
{
  return tile->kind >= XPU_TILE_REGISTER;
}

static inline gboolean xpu_tile_has_runs(const XpuTile *tile)
{
  return tile->kind == XPU_TILE_PACKED || tile->kind == XPU_TILE_WINOGRAD;
}

static inline gboolean xpu_tile_is_cooperative(const XpuTile *tile)
{
  return tile->kind >= XPU_TILE_GATHER;
}

static inline const XpuMatrixLayout *xpu_tile_layout(const XpuTile *tile, const XpuLimits *limits)
{
  return tile->in_bytes ? &limits->byte_layout : &limits->matrix_layout;
}

/* Whether a patch tile's lanes load their own parts of the weights. NVIDIA's driver would load each element
 * alone. */
static inline gboolean xpu_tile_fills_weights(const XpuTile *tile, const XpuLimits *limits)
{
  const XpuMatrixLayout *layout = xpu_tile_layout(tile, limits);
  return tile->kind == XPU_TILE_PATCH && layout->known && !layout->emulated;
}

static inline XpuFamily xpu_tile_family(const XpuTile *tile)
{
  static const XpuFamily families[] = {
      [XPU_TILE_PACKED] = XPU_FAMILY_PACKED,     [XPU_TILE_WINOGRAD] = XPU_FAMILY_WINOGRAD,
      [XPU_TILE_GATHER] = XPU_FAMILY_GATHER,     [XPU_TILE_PATCH] = XPU_FAMILY_PATCH,
      [XPU_TILE_REGISTER] = XPU_FAMILY_REGISTER, [XPU_TILE_ROWS] = XPU_FAMILY_REGISTER,
  };
  if (tile->in_bytes)
    return tile->kind == XPU_TILE_DOT ? XPU_FAMILY_DOT : XPU_FAMILY_BYTE_MATRICES;
  return families[tile->kind];
}

/* What follows from a tile. The templates get these numbers and work none of them out again. */
typedef struct {
  int rows, columns; /* of the workgroup's part of the result */
  int threads;
  int registers;      /* that an invocation is guessed to need; 0 in register.glsl */
  gboolean is_rolled; /* the loop along a step's terms */
  int patch_height, patch_width;
  gint64 shared_bytes;
  gint64 abreast, period;          /* the images that a patch tile lays side by side, and how far apart */
  gint64 tiles_across, tiles_down; /* of those */
  gint64 row_tiles, column_tiles, workgroups, steps;
  gint64 a_vectors, b_vectors; /* that an invocation loads from memory for a step */
  gint64 passes;               /* in which a cooperative tile stores its results */
  gint64 strips;               /* of pixels below one another, in the kinds that have them */
  gint64 bands;                /* rows of the window that share their loads, in a cooperative tile */
  gint64 slices;               /* of a step; in register.glsl, of the whole sum */
  gboolean is_transposed;      /* see register.glsl */
} XpuTileShape;

XpuTileShape xpu_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits);
char *xpu_tile_describe(const XpuTile *tile);

/* Every tile that the device can run, cheapest first. There is always one. */
GArray *xpu_tiles_list(const XpuGemm *gemm, const XpuLimits *limits);
/* Of a list that is not empty, and need not be in order. */
XpuTile *xpu_tiles_cheapest(GArray *tiles);
/* Notes that the driver allots so many @registers to tile @index of a list, and so presumably to those that
 * differ only in their teams, and works their costs out again. The order stays. */
void xpu_tiles_learn_registers(GArray *tiles, guint index, int registers, const XpuGemm *gemm,
                               const XpuLimits *limits);
/* At most @count of them, the cheapest first. The rest are unlike one another, in case the cost model is
 * wrong about the device. */
GArray *xpu_tiles_worth_trying(const XpuGemm *gemm, const XpuLimits *limits, guint count);

/* In cost.c. */
double xpu_tile_cost(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                     const XpuLimits *limits);

enum { XPU_N_COST_TERMS = 17 };

/* What the cost of a tile on a GPU is worked out from. */
typedef struct {
  double subgroups;                /* that the busiest compute unit runs in all */
  double waves;                    /* of workgroups that it takes to run them */
  double bytes;                    /* a unit's share of the tensors, in a large GEMM */
  double counts[XPU_N_COST_TERMS]; /* of each thing that one subgroup does; some kinds have fewer */
} XpuTileWork;

XpuTileWork xpu_tile_work(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                          const XpuLimits *limits);
