"""The entry point of `periodicjob`, which finds and imports the command that is asked for."""

import os
from importlib import import_module

import click

lazy from periodicjob.api.parse import closest

_SECTIONS = {
    "Manifests": ("next", "validate", "render", "diff", "timeline"),
    "Live resources": (
        *("status", "history", "logs"),
        *("trigger", "backfill", "cancel"),
        *("suspend", "resume"),
    ),
    "Migration": ("convert", "adopt", "eject"),
    "Set-up": ("sidecar", "operator", "completion"),
}
_FOLDERS = {
    "previews": ("next", "validate", "render", "diff"),
    "live": _SECTIONS["Live resources"],
    "migration": _SECTIONS["Migration"],
}
"""Each command is in a module of its own name: in one of these folders, or beside this file."""
_CONNECTION_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig")


class _LazyGroup(click.Group):
    """This group imports a command only when it is used, so none loads another's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Accept the flags that choose a cluster before the command's name too, as kubectl does."""
        at = 0
        while at < len(args) and args[at].partition("=")[0] in _CONNECTION_FLAGS:
            at += 1 if "=" in args[at] else 2
        return super().parse_args(ctx, args[at : at + 1] + args[:at] + args[at + 1 :])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_unknown = args[0] not in self.list_commands(ctx) and not ctx.resilient_parsing
        if is_unknown and (guess := closest(args[0], self.list_commands(ctx))):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {guess!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, names in _SECTIONS.items():
            with formatter.section(section):
                formatter.write_dl(
                    [(f"{name:10}", _load(name).get_short_help_str(64)) for name in names]
                )


def _load(name: str) -> click.Command:
    folder = next((f"{each}." for each, names in _FOLDERS.items() if name in names), "")
    command: click.Command = getattr(import_module(f"periodicjob.cli.{folder}{name}"), name)
    return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="periodicjob")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Preview, check and operate PeriodicJobs."""
    if os.environ.get("NO_COLOR"):
        ctx.color = False
