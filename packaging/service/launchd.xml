<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- Written by `lab daemon install`. -->
<plist version="1.0">
<dict>
  <key>Label</key><string>lab.daemon</string>
  <key>ProgramArguments</key>
  <array><string>{{ lab }}</string><string>daemon</string><string>run</string></array>
  <key>EnvironmentVariables</key>
  <dict>
    <key>LAB_HOME</key><string>{{ home }}</string>
    <key>PATH</key><string>{{ path }}</string>
  </dict>
  <key>RunAtLoad</key><true/>
</dict>
</plist>
