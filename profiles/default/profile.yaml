keep-going: true        # one method's crash does not block the other jobs
rerun-incomplete: true  # after Ctrl-C or kill -9, the same command resumes
rerun-triggers: mtime   # a change of settings or code requests a file with another key
show-failed-logs: true
nolock: true            # the workflow holds a lock that cannot outlive its process
scheduler: greedy
