"""The `periodicjob` command. Each folder of commands uses only the shared code below it.

main            The entry point, which imports a command when it is used
previews/       next, validate, render and diff, which need no cluster
live/           status, history, logs, trigger, backfill, cancel, suspend and resume
migration/      convert, adopt, eject and the Helm post-renderer
timeline/       timeline
sidecar, operator, completion       The commands for setting up

reading/        Files, YAML, and the PeriodicJobs, CronJobs and statuses in them
cluster         Connecting, selecting objects, and waiting for one to change
options         Options that several commands have
terminal        Printing, and the error that ends a command
"""
