<#
.SYNOPSIS
Runs the lab executable, and returns its result as an object. The module calls it `lab`.

.DESCRIPTION
The process is started by hand: PowerShell's own way with native programs drops empty arguments and inner
quotes, and reads and writes in the console's code page.
#>

Set-StrictMode -Version 2

# An argument as it was typed: 007 stays 007, a,b stays a,b, and no number takes the culture's comma.
function ConvertTo-Word($Value) {
    if ($Value -is [array]) { return ($Value | ForEach-Object { ConvertTo-Word $_ }) -join ',' }
    if ($Value -is [System.IO.FileSystemInfo]) { return $Value.FullName }
    if ($null -eq $Value) { return '' }
    if ($Value -is [ValueType] -and $Value.psobject.ToString() -cne $Value.psobject.BaseObject.ToString()) {
        return $Value.psobject.ToString()
    }
    [string] $Value
}

# One word of a Windows command line. .NET splits the line by the same rules on every system.
function ConvertTo-Quoted([string] $Word) {
    '"' + ($Word -replace '(\\*)"', '$1$1\"' -replace '(\\+)\z', '$1$1') + '"'
}

# An item of a list shows its fields. As a plain object it would have all later results shown in that way too.
function ConvertTo-Result($Record) {
    foreach ($value in @($Record.value)) {
        if ($value -isnot [System.Management.Automation.PSCustomObject]) {
            $value
            continue
        }
        $text = $Record.text
        if ($Record.value -is [array]) {
            $text = ($value.psobject.Properties | ForEach-Object { "$($_.Name): $($_.Value)" }) -join "`n"
        }
        $value | Add-Member -TypeName Lab.Result -MemberType ScriptMethod -Name ToString `
            -Value { $text }.GetNewClosure() -Force -PassThru
    }
}

$lab = Get-Command lab -CommandType Application -ErrorAction Ignore | Select-Object -First 1
if (-not $lab) {
    $global:LASTEXITCODE = 2
    Write-Error 'The lab executable is not on PATH. Add its folder to PATH.'
    exit 2
}

# Without this, PowerShell 7 turns any text that looks like a date into one.
$asText = if ((Get-Command ConvertFrom-Json).Parameters.ContainsKey('DateKind')) { @{ DateKind = 'String' } } else { @{} }

$words = @('--objects') + @(foreach ($argument in $args) { ConvertTo-Word $argument })
$start = New-Object System.Diagnostics.ProcessStartInfo -Property @{
    FileName               = $lab.Path
    Arguments              = ($words | ForEach-Object { ConvertTo-Quoted $_ }) -join ' '
    WorkingDirectory       = (Get-Location -PSProvider FileSystem).ProviderPath
    UseShellExecute        = $false
    RedirectStandardInput  = $MyInvocation.ExpectingInput
    RedirectStandardOutput = $true
    StandardOutputEncoding = New-Object System.Text.UTF8Encoding
}
$process = [System.Diagnostics.Process]::Start($start)
$failure = $null
try {
    if ($start.RedirectStandardInput) {
        $bytes = [System.Text.Encoding]::UTF8.GetBytes(@($input) -join "`n")
        $process.StandardInput.BaseStream.Write($bytes, 0, $bytes.Length)
        $process.StandardInput.BaseStream.Close()
    }
    while ($true) {
        # Ctrl-C is noticed only between calls, so none may block for long.
        $reading = $process.StandardOutput.ReadLineAsync()
        while (-not $reading.Wait(200)) { continue }
        $line = $reading.Result
        if ($null -eq $line) { break }
        if ($line.Length -eq 0 -or [int] $line[0] -ne 0x1E) {
            $line
            continue
        }
        $record = ConvertFrom-Json $line.Substring(1) @asText
        if ($record.psobject.Properties['error']) { $failure = $record } else { ConvertTo-Result $record }
    }
    $process.WaitForExit()
    $global:LASTEXITCODE = $process.ExitCode
} finally {
    if (-not $process.HasExited) { $process.Kill() }
    $process.Dispose()
}
if ($failure) {
    Write-Error -Message $failure.text -ErrorId $failure.error.kind -TargetObject $failure.error
}
exit $global:LASTEXITCODE
