package shop;

import java.util.ArrayList;
import java.util.Scanner;

public class Hoard {
    static final ArrayList<byte[]> kept = new ArrayList<>();

    static void remember(int mebibytes) {
        for (int i = 0; i < mebibytes * 64; i++) kept.add(new byte[16384]);
    }

    public static void main(String[] arguments) {
        Scanner input = new Scanner(System.in);
        System.out.println("ready");
        while (input.hasNextInt()) {
            remember(input.nextInt());
            System.out.println("ready");
        }
    }
}
