from functools import partial

import grpc
import numpy as np
import pytest

from tests.harness import convolve_step
from tests.harness.calls import refused
from tests.harness.data import CASES, assert_same, from_json
from tests.harness.elementwise import transform
from tests.harness.service import pack
from tests.harness.transports import WAYS

# The others are files, in tests/cli, or large, in test_scan.py and tests/huge.
SMALL = [name for name, case in CASES.items() if isinstance(case["input"], list)]


def step_of(case):
    op, params = case["op"], case["params"]
    if op.startswith("convolve"):
        mask = pack(np.array(params["mask"], params["mask_dtype"]))
        return convolve_step.step(params["mode"], params.get("boundary", "zero"), mask)
    if op == "argsort":
        return {
            "sort": {"indices": True, "omit_sorted": True, "descending": "descending" in params}
        }
    if op == "clip":
        return transform("clip", float(params["min"]), params["max"])
    if op == "gather":
        return {"gather": {"indices": {"values": params["indices"]}}}
    if op in ["cumsum", "unique"]:
        return {"scan": {}} if op == "cumsum" else {"unique": {"counts": True}}
    return {"reduce": {"op": f"REDUCTION_{op.upper()}"}}


@pytest.mark.parametrize("transport", WAYS)
@pytest.mark.parametrize("name", SMALL)
def test_case(service, name, transport):
    case = CASES[name]
    inputs = {"x": from_json(case["input"], case["dtype"])}
    run = partial(WAYS[transport], service)
    if case["op"] == "unique":
        outputs = run(inputs, step_of(case)).outputs
        assert_same(outputs["values"], from_json(case["expected"]["values"], case["dtype"]))
        assert outputs["counts"].tolist() == case["expected"]["counts"]
    elif case["expected"] == {"error": "IndexError"}:
        with refused("outside", code=grpc.StatusCode.OUT_OF_RANGE):
            run(inputs, step_of(case))
    elif case["expected"] == {"error": "ValueError"}:
        with refused("empty"):
            run(inputs, step_of(case))
    else:
        expected = from_json(case["expected"], case["expected_dtype"])
        assert_same(run(inputs, step_of(case)).result, expected.reshape(case["expected_shape"]))
