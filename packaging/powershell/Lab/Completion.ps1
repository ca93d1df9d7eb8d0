Register-ArgumentCompleter -Native -CommandName lab, lab.exe, Invoke-Lab.ps1 -ScriptBlock {
    param([string] $Typed, [System.Management.Automation.Language.CommandAst] $Command, [int] $Cursor)

    $before = $Command.CommandElements | Select-Object -Skip 1 | Where-Object { $_.Extent.EndOffset -lt $Cursor }
    # Windows PowerShell drops an empty argument, so a blank stands for it.
    $words = @($before | ForEach-Object { $_.Extent.Text }) + "$Typed "
    $lab = Get-Command lab -CommandType Application | Select-Object -First 1
    $encoding = [Console]::OutputEncoding
    try {
        [Console]::OutputEncoding = New-Object System.Text.UTF8Encoding
        $lines = & $lab complete '--' $words
    } finally {
        [Console]::OutputEncoding = $encoding
    }
    foreach ($line in $lines) {
        $word, $help = $line -split "`t", 2
        $text = if ($word -match '^[\w.-]+$') { $word } else {
            "'" + [System.Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($word) + "'"
        }
        New-Object System.Management.Automation.CompletionResult $text, $word, 'ParameterValue', "$help "
    }
}
