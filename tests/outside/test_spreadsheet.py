"""The report's CSV, opened in LibreOffice."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

from semel import Owner, Quattrino

OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# Cells part at a comma, a semicolon or a tab, as in the import dialog. 76 is UTF-8, which has to be
# said, since a conversion without the dialog takes no notice of the byte order mark.
IMPORT = "--infilter=CSV:44/59/9,34,76"

NAMES = ["東京書店", "Κατάστημα", "متجر", 'Smith, "Sons"', "a;=1+1"]
GUARDED = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\uff1d1+1", "00123", "1e5", "2030-01-31", "'quoted"]


def opened(csv):
    """Each row as a dict from heading to cell."""
    Path("report.csv").write_bytes(csv)
    profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", IMPORT, "--convert-to", "fods", "report.csv"], check=True
    )
    head, *rows = (
        [cell for cell in row for _ in range(int(cell.get(f"{TABLE}number-columns-repeated", 1)))]
        for row in ElementTree.parse("report.fods").iter(f"{TABLE}table-row")
    )
    return [dict(zip(map(text, head), row, strict=True)) for row in rows]


def text(cell):
    return "".join(cell.itertext()).strip()


def test_amounts_are_numbers_and_names_are_text(semel):
    with Owner() as owner:
        agent = owner.create_agent("Покупатель")
        with Quattrino(api_key=agent["api_key"]) as q:
            for merchant in NAMES + GUARDED:
                paid = q.execute(amount_minor=1999, merchant=merchant, purpose="\t\r\n =2+2")
            owner.refund(paid.authorization_id, 5, idempotency_key="credit-note-7")
            owner.update_policy(agent["agent_id"], currency="JPY")
            q.execute(amount_minor=500, merchant="Acme", purpose="=2+2")
        rows = opened(owner.spending_csv("2020-01-01", "2999-01-01"))

    assert not any(cell.get(f"{TABLE}formula") for row in rows for cell in row.values())
    amounts = [
        (row["amount"].get(f"{OFFICE}value-type"), row["amount"].get(f"{OFFICE}value"))
        for row in rows
    ]
    assert amounts == [("float", amount) for amount in ["19.99"] * 14 + ["-0.05", "500"]]
    assert [text(row["merchant"]) for row in rows[:14]] == NAMES + [f"'{name}" for name in GUARDED]
    assert {row["merchant"].get(f"{OFFICE}value-type") for row in rows} == {"string"}
    assert {(text(row["agent_name"]), text(row["purpose"])) for row in rows} == {
        ("Покупатель", "'=2+2")
    }
