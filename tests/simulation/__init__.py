"""The real operator, election and timer, on virtual time, against a cluster that misbehaves.

    make simulate                  # 10,000 seeds
    make simulate SEEDS=200-300    # some of them
    make simulate SEEDS=217        # one, with its trace

A seed fixes the resources, what their owners do to them, and every fault. One seed in four has no
faults. In one in three, owners also make requests, and use retries, pauses and follow-ups. A fault
excuses only the slots that it touched. JOBS=n limits the cores that are used.

    loop          virtual time, and processes that can be frozen
    server        the API server, with its watch caches and restarts
    network       one process's way to it, where requests are lost, late and refused
    workloads     Jobs, Deployments, pods, dead nodes and garbage collection
    cron          Kubernetes' CronJob controller
    programs      operator replicas and timers, which run the product's own code
    specs         what owners write
    asking        the requests that they make and take back
    faults        what goes wrong, and when
    disturbances  when each fault was at work, and on whom
    slots         which slots there were, given when each edit took effect
    audit         what really ran, and the checks on that
    accounts      the checks on status
    attempts      the checks on retries
    alarms        the checks on pauses, and on successes that were expected
    requests      the checks on PeriodicJobRuns
    follow_ups    the checks on onSuccess and onFailure
    triggers      the checks on the trigger annotation
    variables     the checks on what each attempt is told
    losses        which evidence was destroyed, and so what may be Lost
    owner         what is done to one resource, and the checks that its schedule goes on
    trace         the lines of a trace
    scenario      one seed, from creation to rest
    script        a written story in place of a seed's
"""
