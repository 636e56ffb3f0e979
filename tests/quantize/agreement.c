/* What `quantize` counts as the same result. */
#include "quantize/agreement.h"

#include <gst/check/gstcheck.h>

#define OBJECT(label, confidence, box, more)                                                                 \
  "{'label':'" label "','confidence':" #confidence ",'box':" box more "}"
#define DOG(confidence) OBJECT("dog", confidence, "[0,0,100,100]", "")
#define DOG_WITH(more) OBJECT("dog", 0.9, "[0,0,100,100]", "," more)
#define OBJECTS(list) "{'objects':[" list "]}"
#define CLASSES(best, high, second, low)                                                                     \
  "{'classes':[{'label':'" best "','confidence':" #high "},{'label':'" second "','confidence':" #low "}]}"
#define MASK(runs) "'mask':{'box':[0,0,100,100],'size':[4,2],'runs':" runs "}"

static const double THRESHOLD = 0.4;

static const struct {
  const XpuResultKind *kind;
  const char *original, *quantised;
  double agreeing, total;
} CASES[] = {
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.9)), OBJECTS(OBJECT("dog", 0.8, "[5,5,100,100]", "")), 2, 2},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.9)), OBJECTS(OBJECT("dog", 0.9, "[30,0,100,100]", "")), 0, 2},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.9)), OBJECTS(OBJECT("cat", 0.9, "[0,0,100,100]", "")), 0, 2},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.9)), OBJECTS(DOG(0.6)), 0, 2},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.9)), OBJECTS(""), 0, 1},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.9)), OBJECTS(DOG(0.9) "," DOG(0.85)), 2, 3},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.42)), OBJECTS(DOG(0.38)), 1, 1},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG(0.3)), OBJECTS(""), 0, 0},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG_WITH("'keypoints':[[10,10,1],[0,0,0.01]]")),
     OBJECTS(DOG_WITH("'keypoints':[[13,10,1],[90,0,0.01]]")), 2, 2},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG_WITH("'keypoints':[[10,10,1]]")),
     OBJECTS(DOG_WITH("'keypoints':[[30,10,1]]")), 0, 2},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG_WITH(MASK("[[1,8]]"))), OBJECTS(DOG_WITH(MASK("[[1,7],[0,1]]"))), 2,
     2},
    {&XPU_RESULTS_OBJECTS, OBJECTS(DOG_WITH(MASK("[[1,8]]"))), OBJECTS(DOG_WITH(MASK("[[1,4],[0,4]]"))), 0,
     2},
    {&XPU_RESULTS_CLASSES, CLASSES("a", 0.9, "b", 0.1), CLASSES("a", 0.8, "b", 0.2), 1, 1},
    {&XPU_RESULTS_CLASSES, CLASSES("a", 0.9, "b", 0.1), CLASSES("a", 0.6, "b", 0.4), 0, 1},
    {&XPU_RESULTS_CLASSES, CLASSES("a", 0.51, "b", 0.49), CLASSES("b", 0.51, "a", 0.49), 1, 1},
    {&XPU_RESULTS_CLASSES, CLASSES("a", 0.1, "b", 0.02), CLASSES("b", 0.1, "a", 0.02), 0, 1},
    {&XPU_RESULTS_CLASSES, CLASSES("a", 0.9, "b", 0.1), "{}", 0, 1},
    {&XPU_RESULTS_REGIONS, "{" MASK("[[0,4],[3,4]]") "}", "{" MASK("[[0,3],[3,4],[2,1]]") "}", 3, 5},
    {&XPU_RESULTS_REGIONS, "{" MASK("[[0,7],[3,1]]") "}", "{" MASK("[[0,8]]") "}", 0, 1},
};

static JsonNode *parse(const char *text)
{
  g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
  return json_from_string(json, NULL);
}

GST_START_TEST(counts_what_agrees)
{
  g_autoptr(JsonNode) original = parse(CASES[__i__].original), quantised = parse(CASES[__i__].quantised);
  Agreement agreement = {0};
  comparison_for(CASES[__i__].kind)
      ->add(&agreement, json_node_get_object(original), json_node_get_object(quantised), THRESHOLD);
  fail_unless_equals_float(agreement.agreeing, CASES[__i__].agreeing);
  fail_unless_equals_float(agreement.total, CASES[__i__].total);
}
GST_END_TEST

static Suite *agreement_suite(void)
{
  Suite *suite = suite_create("agreement");
  TCase *cases = tcase_create("results");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, counts_what_agrees, 0, G_N_ELEMENTS(CASES));
  return suite;
}

GST_CHECK_MAIN(agreement)
