"""Every GPU case."""

import exchange
import yardstick

SUITES = {"yardstick": yardstick.CASES, "exchange": exchange.CASES}
CASES = {case.name: case for suite in SUITES.values() for case in suite}
