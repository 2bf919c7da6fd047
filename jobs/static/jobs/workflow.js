// Scrolls a wide picture sideways to the current job. Without this script, a link leads there.
"use strict";
{
  const canvas = document.querySelector(".jobs-canvas");
  const middle = (element) => {
    const { left, right } = element.getBoundingClientRect();
    return (left + right) / 2;
  };
  const current = document.getElementById("current");
  if (current) canvas.scrollLeft += middle(current) - middle(canvas);
}
