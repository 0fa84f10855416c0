"""What all commands use to read manifests and live objects. Nothing here talks to a cluster.

files           The documents that `-f` names, and findings about them by file and line
resources       Checking and planning a PeriodicJob, with the operator's own code
job_template    Checking a jobTemplate without an API server
variables       Values such as ${NAME} that are substituted later
cronjob         Recognising a CronJob, and the field edits that make it a PeriodicJob
live_status     The status of a live PeriodicJob
live_requests   A live PeriodicJobRun
fields          Getting, setting and removing nested fields
yamltext        Loading and dumping YAML as kubectl does; `yamltree` builds its nodes
"""
