"""Sound ports pass, and each planted fault is found, blamed on its node and named."""

import pytest

from harness.api.audit import audit
from support.ports import CASES

PORTS = [
    pytest.param(case, variant, id=f"{name}: {variant.title}", marks=() if name == "truncated" else pytest.mark.sweep)
    for name, case in CASES.items()
    for variant in case.variants
]


@pytest.mark.parametrize(("case", "variant"), PORTS)
def test_port(case, variant, tmp_path):
    (finding,) = audit(case.spec(), case.write(variant, tmp_path), impact=False).ports.values()
    assert finding.same_model == (variant.node is None), finding.explanation
    if variant.node:
        assert finding.suspects[0] == variant.node
        assert [fault.kind for fault in finding.faults] == ([variant.kind] if variant.kind else [])
