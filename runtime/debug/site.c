#include "runtime/debug/site.h"
