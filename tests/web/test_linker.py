"""Modules that were joined into one script behave as they do apart."""

from terret.web.linker import link
from tests.support.user import write_files

MODULES = {
    "app.js": """import one from "./lib/small.js";
import {
  b, c as third, Box,
} from "./lib/all.js";
console.log(one(), b, third, new Box().text);
export async function later() { console.log((await import("./pages/late.js")).default()); }
later();
""",
    "lib/small.js": 'var x=2,y=3;export default function(){return "export const no"}export{x as b,y as c};',
    "lib/all.js": 'export * from "./box.js";\nexport { b, c } from "./small.js";\n',
    "lib/box.js": 'console.log("once");\nexport const $ = "$";\nexport class Box { text = $; }\n',
    "pages/late.js": 'import{$ as sign}from"../lib/box.js";\nconsole.log("late");\n'
    "export default function Late() { return sign; }\n",
    "pages/never.js": 'throw new Error("never imported");\n',
}


def test_the_joined_script_does_what_its_modules_do(user):
    joined = link(MODULES, "app.js")
    write_files(user.folder, MODULES | {"joined/app.js": joined, "package.json": '{"type": "module"}'})
    apart, together = (user.run("node", name, cwd=user.folder).stdout for name in ("app.js", "joined/app.js"))
    assert together == apart == "once\nexport const no 2 3 $\nlate\n$\n"
