"""The look of the hosted pages, where a person picks an outcome in place of paying."""

from collections.abc import Mapping

from payonce.sandbox.simulator.wire import HTML, Reply

STYLE = """
  body { font: 1rem/1.4 system-ui; max-width: 26rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
  fieldset { border: 1px solid #bbb; border-radius: .4rem; margin: 1rem 0 }
  label { display: flex; gap: .5rem; align-items: baseline; padding: .5rem 0 }
  button { font: inherit; width: 100%; padding: .75rem; border: 0; border-radius: .4rem; background: #235; color: #fff }
  [role=alert] { padding: .75rem; border-radius: .4rem; background: #fee; color: #900 }
"""


def page(title: str, body: str, status: int = 200) -> Reply:
    text = f"""<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>{STYLE}</style>
<h1>{title}</h1>
<p>This is a test. No real money moves.</p>
{body}
</html>
"""
    return Reply(status, text, HTML | {"Cache-Control": "no-store"})


def choices(labels: Mapping[str, str]) -> str:
    """A radio button for each test token, with the first one chosen."""
    options = "\n".join(
        f'<label><input type="radio" name="token" value="{token}"{"" if position else " checked"}>{label}</label>'
        for position, (token, label) in enumerate(labels.items())
    )
    return f"<fieldset><legend>Payment method</legend>\n{options}\n</fieldset>"
