#define PARSEGATE_PNA_0_7
#include <pna.p4>
