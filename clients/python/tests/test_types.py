"""What a type checker and a warning catch, and that no member of an answer lacks its field."""

import asyncio
import re
from dataclasses import fields

import pytest
from mypy import api as mypy
from semel import AsyncQuattrino, Authorization


def test_an_authorization_has_a_field_for_every_member(semel):
    schemas = semel.owner("GET", "/openapi.json")["components"]["schemas"]
    members = {*schemas["Authorization"]["properties"], *schemas["Terms"]["properties"]}
    assert len(members) > 35
    assert members - {each.name for each in fields(Authorization)} == set()


def test_a_misspelt_term_is_warned_of_at_the_callers_line(semel):
    async def ask():
        async with AsyncQuattrino() as q:
            return await q.dry_run(amount_minor=5, merchant="Acme", colour="x")

    with pytest.warns(RuntimeWarning, match="misspelt: colour") as warned:
        asked = semel.quattrino.authorize_binding(amount_minor=5, merchant="Acme", colour="x")
    with pytest.warns(RuntimeWarning, match="misspelt: colour") as warned_async:
        asyncio.run(ask())
    assert asked.ignored_fields == ["colour"]
    assert [warning.filename for warning in (*warned, *warned_async)] == [__file__] * 2


def test_a_type_checker_sees_through_both_styles(tmp_path):
    program = """
import semel
async def buy(q: semel.Quattrino, a: semel.AsyncQuattrino) -> int:
    q.authorize_binding(amount_minor=5, merchnt="Acme")
    await a.authorize_binding(amount_minor=5, merchnt="Acme")
    return q.cancel("id").spent_minor + (await a.dry_run(merchant="Acme")).spent_minor
"""
    report, _, _ = mypy.run(["--strict", "--cache-dir", str(tmp_path), "-c", program])
    errors = re.findall(r":(\d+): error: (Unexpected keyword argument .merchnt|.*)", report)
    assert errors == [(line, 'Unexpected keyword argument "merchnt') for line in "45"]
