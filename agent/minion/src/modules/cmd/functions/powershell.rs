//! `cmd.powershell`: a command's result as data, by way of JSON.

use skosh_data::{json, value::Value};
use skosh_os::Line;

use crate::job::{Invocation, Pending, arguments, arguments::invalid};

/// Windows 7 comes with PowerShell 2, which has no JSON. There the result is text, as in Salt.
const PRELUDE: &str = "if ($PSVersionTable.PSVersion.Major -lt 3) { filter ConvertTo-Json { $_ } }";

pub(super) fn run<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let mut launch = super::launch(&invocation.arguments)?;
        if !matches!(
            launch.shell.get_or_insert("powershell".into()).as_str(),
            "powershell" | "pwsh"
        ) {
            return Err(invalid("shell", "must be 'powershell' or 'pwsh'"));
        }
        let depth = match invocation.arguments.get("depth") {
            Value::Nil => 2,
            depth => {
                arguments::integer(depth).ok_or_else(|| invalid("depth", "must be a number"))?
            }
        };
        let command = match launch.line {
            Line::Text(text) => text,
            Line::Words(words) => words.join(" "),
        };
        let body = format!("{} | ConvertTo-Json -Depth {depth}", command.trim_end());
        launch.line = Line::Text(format!("{PRELUDE}; try {{ {body} }} catch {{ Write-Error $_ }}"));
        super::execute(invocation, launch, |ran| {
            // A failure with no output returns its standard error, which is the only sign of the
            // cause.
            let is_mute = ran.stdout.is_empty() && ran.retcode != Some(0);
            if is_mute { ran.stderr.into() } else { parse(ran.stdout) }
        })
        .await
    })
}

/// Parses the JSON that PowerShell printed. As in Salt, a bare number or boolean stays text.
fn parse(output: String) -> Value {
    let data = output.starts_with(['"', '{', '[']).then(|| json::parse_output(&output).ok());
    data.flatten().unwrap_or_else(|| output.into())
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;

    #[test]
    fn json_becomes_data_and_anything_else_stays_text() {
        let json = "{\r\n    \"Path\":  \"C:\\\\a\\/\\u0027\",\r\n    \"Ids\":  [\r\n  1,\r\n null\r\n]\r\n}";
        let ids = vec![1.into(), Value::Nil];
        assert_eq!(parse(json.into()), map! { "Path" => r"C:\a/'", "Ids" => ids });
        for text in ["", "5", "a: b", "[cut"] {
            assert_eq!(parse(text.into()), text.into());
        }
    }
}
