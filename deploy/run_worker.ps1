<#
.SYNOPSIS
Runs an AgentLoop worker, and starts it again after a crash.

.DESCRIPTION
Stops when the worker exits with 0 (asked to stop), 2 (bad usage) or 3 (needs a person), with that code.
Gives up with 1 after 5 crashes in 10 minutes. Further arguments go to the worker.
The worker asks no question here. Where `agentloop doctor` finds no sandbox, set one up, or add --isolation process
to give a model's code your own rights.

.EXAMPLE
powershell -ExecutionPolicy Bypass -File run_worker.ps1 -Root D:\AgentLoopData -DailyCap 300 --slots 2
#>
[CmdletBinding(PositionalBinding = $false)]
param(
    [Parameter(Mandatory = $true)] [string] $Root,
    [ValidateRange(0, 2147483647)] [int] $DailyCap,
    [string] $Program,
    [int] $RestartSeconds = 5,
    [Parameter(ValueFromRemainingArguments = $true)] [string[]] $WorkerArguments = @()
)

if (-not $Program) {
    $beside = Join-Path (Split-Path $PSScriptRoot -Parent) 'agentloop.exe'
    $Program = if (Test-Path -LiteralPath $beside) { $beside } else { 'agentloop' }
}
if (-not (Get-Command $Program -ErrorAction SilentlyContinue)) {
    [Console]::Error.WriteLine("Cannot find $Program. Put agentloop on PATH, or name it with -Program.")
    exit 2
}

# Windows PowerShell would let a backslash at the end escape the closing quote.
if ($Root.EndsWith('\')) { $Root += '.' }
$arguments = @('worker', '--root', $Root)
if ($PSBoundParameters.ContainsKey('DailyCap')) { $arguments += @('--daily-cap', $DailyCap) }
$arguments += $WorkerArguments

$crashes = @()
while ($true) {
    # With no input, it cannot wait for an answer in a window that nobody sees.
    $null | & $Program @arguments
    $code = $LASTEXITCODE
    if (0, 2, 3 -contains $code) { exit $code }

    $now = [DateTime]::UtcNow
    $crashes = @($crashes | Where-Object { $_ -gt $now.AddMinutes(-10) }) + $now
    if ($crashes.Count -ge 5) {
        [Console]::Error.WriteLine("The worker crashed 5 times in 10 minutes. See state\crash.log in $Root.")
        exit 1
    }
    [Console]::Error.WriteLine("The worker ended with code $code. It starts again in $RestartSeconds s.")
    Start-Sleep -Seconds $RestartSeconds
}
