<#
.SYNOPSIS
Registers a scheduled task that starts run_worker.ps1 when you log on.

.DESCRIPTION
The task runs as you, so the worker has your Claude Code login. Other settings go in the root's agentloop.toml.
It needs a sandbox, or else -Isolation process, which gives a model's code your own rights.
-Remove takes the task away again, and -WhatIf only shows it.

.EXAMPLE
powershell -ExecutionPolicy Bypass -File start_at_logon.ps1 -Root D:\AgentLoopData -DailyCap 300
#>
[CmdletBinding(SupportsShouldProcess = $true, DefaultParameterSetName = 'Add')]
param(
    [Parameter(Mandatory = $true, ParameterSetName = 'Add')] [string] $Root,
    [Parameter(ParameterSetName = 'Add')] [ValidateRange(0, 2147483647)] [int] $DailyCap,
    [Parameter(ParameterSetName = 'Add')] [ValidateSet('sandbox', 'process')] [string] $Isolation,
    [Parameter(Mandatory = $true, ParameterSetName = 'Remove')] [switch] $Remove,
    [string] $TaskName = 'AgentLoop'
)
$ErrorActionPreference = 'Stop'

if ($Remove) {
    Unregister-ScheduledTask -TaskName $TaskName -Confirm:$false
    return
}

$folder = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Root)
if ($folder.EndsWith('\')) { $folder += '.' }
$script = Join-Path $PSScriptRoot 'run_worker.ps1'
# Windows Terminal ignores -WindowStyle Hidden, so PowerShell is given a console that has no window.
$arguments = "--headless powershell.exe -NoProfile -NonInteractive -ExecutionPolicy Bypass -File `"$script`" -Root `"$folder`""
if ($PSBoundParameters.ContainsKey('DailyCap')) { $arguments += " -DailyCap $DailyCap" }
if ($Isolation) { $arguments += " --isolation $($Isolation.ToLowerInvariant())" }

if ($PSCmdlet.ShouldProcess("conhost.exe $arguments", "Start at logon as the task $TaskName")) {
    # Otherwise the task would end at each logon, and nobody would see why.
    $beside = Join-Path (Split-Path $PSScriptRoot -Parent) 'agentloop.exe'
    $program = if (Test-Path -LiteralPath $beside) { $beside } else { 'agentloop' }
    $refusal = if (-not $Isolation) { & $program doctor --root $folder | Select-String 'no model is called' }
    if ($refusal) {
        [Console]::Error.WriteLine("$refusal`nNothing was registered. Set up the sandbox, or add -Isolation process.")
        exit 3
    }
    $user = [Security.Principal.WindowsIdentity]::GetCurrent().Name
    $task = @{
        TaskName = $TaskName
        Action   = New-ScheduledTaskAction -Execute 'conhost.exe' -Argument $arguments
        Trigger  = New-ScheduledTaskTrigger -AtLogOn -User $user
        # By default Windows would end it after three days, or when the laptop is unplugged,
        # and would run it and its checks below normal priority.
        Settings = New-ScheduledTaskSettingsSet -Priority 4 -ExecutionTimeLimit ([TimeSpan]::Zero) -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries
    }
    Register-ScheduledTask @task -Force | Out-Null
    "Registered. To start it now: Start-ScheduledTask -TaskName '$TaskName'"
}
