"""The commands that inspect and operate PeriodicJobs in a cluster.

status, history, logs       Commands that only read
trigger, backfill, cancel   Commands that create or patch a PeriodicJobRun
suspend, resume             Commands that patch the PeriodicJob

requesting                  Checking, creating and waiting for a PeriodicJobRun
related                     Fetching a PeriodicJob's requests, and looking for its follow-ups
missed                      The Missed slots that are left to redo
advice, gone_output         The remedies that `status` and `logs` suggest
"""
