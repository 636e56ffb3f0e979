#include "codegen/cost-terms.h"

static const XpuCostTerm PLAIN_TERMS[XPU_N_COST_TERMS] = {
    [PLAIN_PRODUCTS] = {0.00861, 0.0539},     [PLAIN_HALF_PRODUCTS] = {0.00547, 0.0202},
    [PLAIN_SHARED_LOADS] = {0.00121, 0.0022}, [PLAIN_RUNS] = {0.00547, 0.0202},
    [PLAIN_A_LOADS] = {0.00181, 0.0129},      [PLAIN_WINDOW_LOADS] = {0.00131, 0.105},
    [PLAIN_SCATTERED] = {0.00598, 0.0315},    [PLAIN_DEPTHWISE] = {0.05, 0.7},
    [PLAIN_B_LOADS] = {0.00209, 0.0441},      [PLAIN_DIRECT_LOADS] = {0.00202, 0.0204},
    [PLAIN_STEPS] = {0.00141, 0.024},         [PLAIN_LATE_STEPS] = {0.0062, 0.27},
    [PLAIN_STORES] = {0.002, 0.0278},         [PLAIN_TRAFFIC] = {0.00166, 0.403},
    [PLAIN_SPLIT_SUMS] = {0.002, 0.02},       [PLAIN_BARRIERS] = {0.00236, 0.322},
    [PLAIN_START] = {0.00193, 0.0202},
};

static const XpuCostTerm STAGED_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000331, 0.0026},
    [STAGED_A_LOADS] = {0.000914, 0.00685},
    [STAGED_B_LOADS] = {0.0105, 0.0904},
    [STAGED_LATE_B_LOADS] = {0.00141, 0.0129},
    [STAGED_B_SHARED_LOADS] = {0.000671, 0.00552},
    [STAGED_VECTORS] = {0.0101, 0.0244},
    [STAGED_WINDOW_VECTORS] = {0.00177, 0.111},
    [STAGED_DEPTHWISE] = {0.05, 1},
    [STAGED_STEPS] = {0.00274, 0.455},
    [STAGED_LATE_STEPS] = {0.00286, 0.0424},
    [STAGED_STORES] = {0.017, 0.179},
    [STAGED_LATE_STORES] = {0.00321, 0.0211},
    [STAGED_SPLIT_SUMS] = {0.00373, 0.19},
    [STAGED_PRESSURE] = {0.00102, 0.00931},
    [STAGED_B_SHARE] = {0.00101, 0.00819},
    [STAGED_TRAFFIC] = {0.00227, 0.0284},
    [STAGED_START] = {0.00222, 0.0212},
};

static const XpuCostTerm BYTE_STAGED_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000503, 0.00336},     [STAGED_A_LOADS] = {0.00091, 0.00777},
    [STAGED_B_LOADS] = {0.0012, 0.0893},         [STAGED_LATE_B_LOADS] = {0.00144, 0.0595},
    [STAGED_B_SHARED_LOADS] = {0.00242, 0.0166}, [STAGED_VECTORS] = {0.0015, 0.0956},
    [STAGED_WINDOW_VECTORS] = {0.0166, 0.0222},  [STAGED_DEPTHWISE] = {0.002, 0.02},
    [STAGED_STEPS] = {0.00154, 0.0172},          [STAGED_LATE_STEPS] = {0.00205, 0.0218},
    [STAGED_STORES] = {0.00199, 0.768},          [STAGED_LATE_STORES] = {0.00196, 0.251},
    [STAGED_SPLIT_SUMS] = {0.00214, 0.0278},     [STAGED_PRESSURE] = {0.00148, 0.0133},
    [STAGED_B_SHARE] = {0.000938, 0.00851},      [STAGED_TRAFFIC] = {0.00181, 0.0229},
    [STAGED_START] = {0.00209, 0.0279},
};

/* No such GPU has been timed, so these are the instructions that each thing takes in the assembly of Mesa's
 * compilers. AMD's products and its loads from memory count for more, since they hold their units for many
 * cycles. */
static const double STAGED_INSTRUCTIONS[][XPU_N_COST_TERMS] = {
    [XPU_MATRICES_AMD] = {[STAGED_PRODUCTS] = 4,
                          [STAGED_A_LOADS] = 6,
                          [STAGED_B_LOADS] = 8,
                          [STAGED_B_SHARED_LOADS] = 6,
                          [STAGED_VECTORS] = 10,
                          [STAGED_WINDOW_VECTORS] = 15,
                          [STAGED_DEPTHWISE] = 150,
                          [STAGED_STEPS] = 25,
                          [STAGED_LATE_STEPS] = 15,
                          [STAGED_STORES] = 25,
                          [STAGED_SPLIT_SUMS] = 20,
                          [STAGED_START] = 100},
    [XPU_MATRICES_INTEL] = {[STAGED_PRODUCTS] = 2,
                            [STAGED_A_LOADS] = 24,
                            [STAGED_B_LOADS] = 8,
                            [STAGED_B_SHARED_LOADS] = 24,
                            [STAGED_VECTORS] = 40,
                            [STAGED_WINDOW_VECTORS] = 60,
                            [STAGED_DEPTHWISE] = 600,
                            [STAGED_STEPS] = 30,
                            [STAGED_LATE_STEPS] = 50,
                            [STAGED_STORES] = 100,
                            [STAGED_SPLIT_SUMS] = 60,
                            [STAGED_START] = 150},
};
/* A unit runs two instructions in a cycle of 2 GHz, and one subgroup waits three cycles for each. */
static const XpuCostTerm INSTRUCTION = {0.00025, 0.0015};
static const double STEP_LATENCY_US = 0.3;

static const XpuCostTerm REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.00731, 0.00127},    [REGISTER_A_LOADS] = {0.0001, 0.000263},
    [REGISTER_B_LOADS] = {0.0001, 0.0116},       [REGISTER_A_SHARE] = {0.0001, 0.0296},
    [REGISTER_B_SHARE] = {0.0001, 0.013},        [REGISTER_WINDOW_LOADS] = {0.00467, 0.000143},
    [REGISTER_NARROW_LOADS] = {0.00327, 0.0179}, [REGISTER_LATE_LOADS] = {0.0001, 0.0114},
    [REGISTER_STEPS] = {0.0001, 0.288},          [REGISTER_STORES] = {0.0001, 0.108},
    [REGISTER_LATE_STORES] = {0.0118, 0.0567},   [REGISTER_SPLIT_SUMS] = {0.0691, 0.197},
    [REGISTER_PRESSURE] = {0.00113, 0.000663},   [REGISTER_TRAFFIC] = {0.0001, 0.118},
    [REGISTER_START] = {0.0001, 0.0943},
};

static const XpuCostTerm BYTE_REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.00214, 0.0296},     [REGISTER_A_LOADS] = {0.00204, 0.264},
    [REGISTER_B_LOADS] = {0.00299, 0.0781},      [REGISTER_A_SHARE] = {0.00196, 0.0199},
    [REGISTER_B_SHARE] = {0.00167, 0.0196},      [REGISTER_WINDOW_LOADS] = {0.00374, 0.0314},
    [REGISTER_NARROW_LOADS] = {0.00374, 0.0314}, [REGISTER_LATE_LOADS] = {0.00262, 0.0276},
    [REGISTER_STEPS] = {0.00236, 0.0221},        [REGISTER_STORES] = {0.00266, 0.0369},
    [REGISTER_LATE_STORES] = {0.00217, 0.0254},  [REGISTER_SPLIT_SUMS] = {0.002, 0.02},
    [REGISTER_PRESSURE] = {0.00194, 0.0182},     [REGISTER_TRAFFIC] = {0.00227, 0.0357},
    [REGISTER_START] = {0.00235, 0.0215},
};

static const XpuCostTerm LARGE_REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.000566, 0.0105},    [REGISTER_A_LOADS] = {0.00259, 0.0354},
    [REGISTER_B_LOADS] = {0.00277, 0.00986},     [REGISTER_A_SHARE] = {0.000564, 0.00975},
    [REGISTER_B_SHARE] = {0.000709, 0.00487},    [REGISTER_WINDOW_LOADS] = {0.000616, 0.00975},
    [REGISTER_NARROW_LOADS] = {0.00217, 0.0563}, [REGISTER_LATE_LOADS] = {0.0004, 0.00452},
    [REGISTER_STEPS] = {0.00225, 0.252},         [REGISTER_STORES] = {0.00153, 0.0402},
    [REGISTER_LATE_STORES] = {0.000964, 0.0139}, [REGISTER_SPLIT_SUMS] = {0.00206, 0.0235},
    [REGISTER_PRESSURE] = {0.000624, 0.0046},    [REGISTER_TRAFFIC] = {0.0013, 0.0906},
    [REGISTER_START] = {0.0021, 0.0233},
};

static const XpuCostTerm LARGE_PATCH_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000596, 0.0117},  [STAGED_A_LOADS] = {0.000814, 0.012},
    [STAGED_B_LOADS] = {0.00115, 0.0118},    [STAGED_LATE_B_LOADS] = {0.00115, 0.0118},
    [STAGED_VECTORS] = {0.00304, 0.0963},    [STAGED_STEPS] = {0.00243, 0.025},
    [STAGED_LATE_STEPS] = {0.00189, 0.0175}, [STAGED_STORES] = {0.00252, 0.0199},
    [STAGED_LATE_STORES] = {0.00275, 0.03},  [STAGED_SPLIT_SUMS] = {0.00191, 0.0319},
    [STAGED_PRESSURE] = {0.00157, 0.0119},   [STAGED_B_SHARE] = {0.000501, 0.00402},
    [STAGED_TRAFFIC] = {0.00161, 0.0949},    [STAGED_START] = {0.00209, 0.021},
};

static const XpuCostTerm PRODUCT_REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.000431, 0.00527},  [REGISTER_A_LOADS] = {0.00374, 0.0114},
    [REGISTER_B_LOADS] = {0.00096, 0.015},      [REGISTER_A_SHARE] = {0.00286, 0.00501},
    [REGISTER_B_SHARE] = {0.000418, 0.00432},   [REGISTER_LATE_LOADS] = {0.000463, 0.00764},
    [REGISTER_STEPS] = {0.0047, 0.323},         [REGISTER_STORES] = {0.00149, 0.111},
    [REGISTER_LATE_STORES] = {0.000946, 0.016}, [REGISTER_SPLIT_SUMS] = {0.0147, 0.103},
    [REGISTER_PRESSURE] = {0.000597, 0.00361},  [REGISTER_TRAFFIC] = {0.00387, 0.0239},
    [REGISTER_START] = {0.0026, 0.0262},
};

static const XpuCostTerm PRODUCT_PATCH_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000349, 0.00462}, [STAGED_A_LOADS] = {0.00177, 0.047},
    [STAGED_B_LOADS] = {0.000395, 0.00495},  [STAGED_LATE_B_LOADS] = {0.000395, 0.00495},
    [STAGED_VECTORS] = {0.0106, 0.0143},     [STAGED_STEPS] = {0.00224, 0.0175},
    [STAGED_STORES] = {0.0326, 0.0198},      [STAGED_LATE_STORES] = {0.00222, 0.0203},
    [STAGED_B_SHARE] = {0.000395, 0.00495},  [STAGED_TRAFFIC] = {0.00168, 0.0157},
    [STAGED_START] = {0.00206, 0.02},
};

static const XpuCostTerm LARGE_BYTE_STAGED_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000407, 0.00405},      [STAGED_A_LOADS] = {0.000888, 0.0262},
    [STAGED_B_LOADS] = {0.00436, 0.0779},         [STAGED_LATE_B_LOADS] = {0.00213, 0.0111},
    [STAGED_B_SHARED_LOADS] = {0.00131, 0.00974}, [STAGED_VECTORS] = {0.00833, 0.0407},
    [STAGED_WINDOW_VECTORS] = {0.000761, 0.0134}, [STAGED_STEPS] = {0.00403, 0.138},
    [STAGED_LATE_STEPS] = {0.002, 0.02},          [STAGED_STORES] = {0.00164, 0.724},
    [STAGED_LATE_STORES] = {0.00178, 0.177},      [STAGED_SPLIT_SUMS] = {0.00303, 0.0312},
    [STAGED_PRESSURE] = {0.00108, 0.00677},       [STAGED_B_SHARE] = {0.000565, 0.00611},
    [STAGED_TRAFFIC] = {0.0017, 0.039},           [STAGED_START] = {0.0305, 0.0295},
};

static const XpuCostTerm LARGE_BYTE_REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.00226, 0.0254},     [REGISTER_A_LOADS] = {0.00204, 0.0304},
    [REGISTER_B_LOADS] = {0.0138, 0.0339},       [REGISTER_A_SHARE] = {0.00196, 0.0302},
    [REGISTER_B_SHARE] = {0.00195, 0.0213},      [REGISTER_WINDOW_LOADS] = {0.00256, 0.0217},
    [REGISTER_NARROW_LOADS] = {0.00256, 0.0217}, [REGISTER_LATE_LOADS] = {0.00167, 0.0331},
    [REGISTER_STEPS] = {0.00204, 0.0211},        [REGISTER_STORES] = {0.00183, 0.0237},
    [REGISTER_LATE_STORES] = {0.00174, 0.0234},  [REGISTER_SPLIT_SUMS] = {0.00197, 0.0198},
    [REGISTER_PRESSURE] = {0.002, 0.02},         [REGISTER_TRAFFIC] = {0.0019, 0.332},
    [REGISTER_START] = {0.00195, 0.0203},
};

XpuCostTerm xpu_cost_term(const XpuGemm *gemm, const XpuTile *tile, int index, const XpuLimits *limits)
{
  if (!xpu_tile_is_cooperative(tile))
    return PLAIN_TERMS[index];
  if (gemm->is_large && gemm->in_bytes)
    return (xpu_tile_is_in_registers(tile) ? LARGE_BYTE_REGISTER_TERMS : LARGE_BYTE_STAGED_TERMS)[index];
  if (xpu_gemm_is_large_product(gemm))
    return (xpu_tile_is_in_registers(tile) ? PRODUCT_REGISTER_TERMS : PRODUCT_PATCH_TERMS)[index];
  if (gemm->is_large)
    return (xpu_tile_is_in_registers(tile) ? LARGE_REGISTER_TERMS : LARGE_PATCH_TERMS)[index];
  if (xpu_tile_is_in_registers(tile))
    return (tile->in_bytes ? BYTE_REGISTER_TERMS : REGISTER_TERMS)[index];
  if (limits->matrices == XPU_MATRICES_NVIDIA)
    return (tile->in_bytes ? BYTE_STAGED_TERMS : STAGED_TERMS)[index];
  double instructions = STAGED_INSTRUCTIONS[limits->matrices][index];
  return (XpuCostTerm){INSTRUCTION.throughput * instructions,
                       INSTRUCTION.latency * instructions + (index == STAGED_STEPS ? STEP_LATENCY_US : 0)};
}
