"""What a timer tells a run.

Only the pod's spec says which variables a command gets, and the timer config gives their values.
Otherwise the right to edit a ConfigMap would be the right to set PATH or LD_PRELOAD.
"""

from dataclasses import replace

from periodicjob.api.status import Run
from periodicjob.api.timers import Command, Report, TimerConfig
from periodicjob.runs.record import last_success
from periodicjob.runs.reports import request_of
from periodicjob.runs.rules import Rules
from periodicjob.runs.variables import FENCE, NAME, parameters_of, run_variables
from periodicjob.timer.work import RunValues


def run_values(
    run: Run, rules: Rules, report: Report, config: TimerConfig, command: Command | None
) -> RunValues:
    """Return what the current attempt of a run is told."""
    if command:
        rules = _with_variables_of(command, rules)
    request = request_of(run, config)
    succeeded = max(filter(None, (config.last_success, last_success(report.record))), default=None)
    own = {NAME: config.name, FENCE: str(report.fence)}
    return RunValues(
        own | run_variables(rules, run, request, succeeded), parameters_of(rules.spec, request)
    )


def unknown_parameter(run: Run, config: TimerConfig, command: Command | None) -> str | None:
    """Return a parameter that the run's request sets, and that is newer than this pod."""
    request = request_of(run, config)
    if not (command and request):
        return None
    return min(request.parameters.keys() - command.parameters.keys(), default=None)


def _with_variables_of(command: Command, rules: Rules) -> Rules:
    """Return the rules with the variables that the pod has, which differ during a rollout."""
    current = rules.spec.parameters
    fields = {
        "scheduled_time_env": command.scheduled_time_env,
        "previous_time_env": command.previous_time_env,
        "last_success_env": command.last_success_env,
        "parameters": {name: current.get(name, old) for name, old in command.parameters.items()},
    }
    return replace(rules, spec=rules.spec.model_copy(update=fields))
