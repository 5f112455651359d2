"""What the commands print."""

from evoplug.cli.console import say_table


def test_a_dumb_terminal_cuts_no_number_short(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("FORCE_COLOR", "1")  # Rich then takes the output for a terminal.
    for name in ("COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    names = [f"column_{number}" for number in range(20)]
    say_table(names, [[123.5] * 20])
    assert capsys.readouterr().out.split() == names + ["123.5"] * 20
