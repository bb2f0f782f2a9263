def plan(tasks):
    return sorted(task.name for task in tasks)
